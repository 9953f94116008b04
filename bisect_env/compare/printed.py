"""Compares two printed texts, token by token: words and integers exactly, decimals within a tolerance."""

import re
from array import array
from collections.abc import Collection
from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np

from bisect_env.compare.criteria import Criteria
from bisect_env.compare.numbers import Tolerance, compare_close
from bisect_env.compare.rounding import is_residue, names_an_error
from bisect_env.compare.tokens import Place, Printed, Token
from bisect_env.model.finding import Difference

_INTEGER = re.compile(r"(?!-0$)[-+]?\d+")  # only a float prints as -0
_DECIMAL = re.compile(r"[-+]?\d*(?:\.(\d*))?(?:[eE]([-+]?\d{1,3}))?")
_LINE_LIMIT = 160
_HEADING_LIMIT = 200


def compare(
    name: str,
    expected: Printed,
    actual: Printed,
    criteria: Criteria,
    masked: Collection[Place] = (),
    *,
    rounded: bool = True,
    integers: bool = False,
    excused: Collection[tuple[str, str]] = (),
) -> Difference | None:
    """`rounded`: a number may be off by one in its last digit, as it was cut short to be printed.

    `integers`: the tolerance holds for those too. `excused`: pairs of lines that may differ in a word, once each.
    """
    rtol = criteria.rtol_for("float32")
    decimals, label, excuses = _Decimals(), Label(), list(excused)
    for at, (left, right) in enumerate(zip_longest(expected.tokens, actual.tokens)):
        if left is None or right is None:
            return Difference(name, "text", _line(expected, left), _line(actual, right))
        label.advance(left)
        is_masked = left.place in masked or right.place in masked
        if is_masked and left.place and right.place and left.is_finite == right.is_finite:
            continue
        if not (are_decimals(left, right) or (integers and left.is_number and right.is_number)):
            if left.text != right.text:
                lines = _line(expected, left), _line(actual, right)
                if lines not in excuses:
                    return Difference(name, "text", *lines)
                excuses.remove(lines)
        elif criteria.strict or not _are_residues(left, right):
            slack = 0.0
            if rounded and rtol and left.text != right.text:
                slack = finer_unit(last_digit(left.text), last_digit(right.text))
                slack += rtol if _is_an_error(expected, left, label) else 0.0
            decimals.add(at, left, right, label.words, slack)
    found = decimals.compare(name, rtol, criteria.atol or 0.0)
    if found is None:
        return None
    left, right = (next(islice(side.tokens, decimals.where[found.index[0]], None)) for side in (expected, actual))
    return replace(found, expected=left.text, actual=right.text, index=(left.line + 1,))


class Label:
    """Follows the words that come before a number. One without any, as in an array, has those of the number before."""

    def __init__(self) -> None:
        self.words = ""
        self.line = 0
        self._is_complete = False

    def advance(self, token: Token) -> None:
        if token.is_number:
            self._is_complete = True
        elif token.text[0].isalpha() and token.text != "j":  # that ends a complex number
            before = "" if self._is_complete or token.line != self.line else self.words[-_LINE_LIMIT:]
            self.words, self.line, self._is_complete = f"{before} {token.text}", token.line, False


class _Decimals:
    """The pairs of numbers in two texts, which are compared as two arrays."""

    def __init__(self) -> None:
        self.where = array("q")
        """Each pair's index among all tokens."""
        self._lefts, self._rights, self._slack, self._labels = array("d"), array("d"), array("d"), array("q")
        self._label_ids: dict[str, int] = {}

    def add(self, at: int, left: Token, right: Token, label: str, slack: float) -> None:
        self.where.append(at)
        self._lefts.append(float(left.text))
        self._rights.append(float(right.text))
        self._slack.append(slack)
        self._labels.append(self._label_ids.setdefault(label, len(self._label_ids)))

    def compare(self, name: str, rtol: float, atol: float) -> Difference | None:
        lefts, rights, labels = np.array(self._lefts), np.array(self._rights), np.array(self._labels)
        # However many losses of 1e8 a log has, they do not set the scale for its accuracy.
        largest = np.zeros(len(self._label_ids))
        np.maximum.at(largest, labels, np.nan_to_num(np.minimum(abs(lefts), abs(rights)), posinf=0))
        tolerance = Tolerance(rtol, atol, np.array(self._slack), peers=largest[labels])
        return compare_close(name, lefts, rights, tolerance)


def _is_an_error(text: Printed, number: Token, label: Label) -> bool:
    """Its line says so, or the line above that introduces it: one that ends in a colon, or opens an array."""
    heading = text.lines[label.line][:_HEADING_LIMIT]
    introduces = heading.rstrip().endswith(":") or heading.count("[") > heading.count("]")
    return names_an_error(text.lines[number.line][:_HEADING_LIMIT]) or (introduces and names_an_error(heading))


def _are_residues(left: Token, right: Token) -> bool:
    return left.text != right.text and all(
        is_residue(float(side.text), last_digit(side.text)) for side in (left, right)
    )


def are_decimals(left: Token, right: Token) -> bool:
    """Both are numbers, and not both integers."""
    return left.is_number and right.is_number and not (_INTEGER.fullmatch(left.text) and _INTEGER.fullmatch(right.text))


def last_digit(number: str) -> float:
    """One unit of the last digit. It is 0 for `2`, `1e+06` and numpy's `1.` and `1.e-05`, which count as exact."""
    parts = _DECIMAL.fullmatch(number)
    if parts is None:
        return 0.0
    decimals, exponent = parts[1], int(parts[2] or 0)
    if decimals == "" or (decimals is None and exponent >= 0):
        return 0.0
    return float(f"1e{min(300, exponent - len(decimals or ''))}")


def finer_unit(*units: float) -> float:
    """The smallest that is not 0, with a margin so that a difference of exactly one unit is within it."""
    return min(filter(None, units), default=0.0) * (1 + 1e-9)


def _line(printed: Printed, token: Token | None) -> str:
    if token is None:
        return ""
    line = printed.lines[token.line].strip()
    start = max(0, line.find(token.text) - _LINE_LIMIT // 2) if len(line) > _LINE_LIMIT else 0
    return line[start : start + _LINE_LIMIT]
