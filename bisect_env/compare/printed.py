"""Compares printed text, token by token, and learns which places in it hold no result."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bisect_env.compare.criteria import Criteria
from bisect_env.compare.numbers import Tolerance, compare_close
from bisect_env.compare.tokens import Place, Printed, Token
from bisect_env.model.finding import Difference

_INTEGER = re.compile(r"[-+]?\d+")
_DECIMAL = re.compile(r"[-+]?\d*(?:\.(\d*))?(?:[eE]([-+]?\d{1,3}))?")
_LINE_LIMIT = 160


def compare(
    name: str, expected: Printed, actual: Printed, criteria: Criteria, masked: Collection[Place] = ()
) -> Difference | None:
    decimals: list[tuple[Token, Token]] = []
    for left, right in zip(expected.tokens, actual.tokens, strict=False):
        if left.place in masked and right.place is not None:
            continue
        if _are_decimals(left, right):
            decimals.append((left, right))
        elif left.text != right.text:
            return Difference(name, "text", _line(expected, left), _line(actual, right))
    if len(expected.tokens) != len(actual.tokens):
        end = min(len(expected.tokens), len(actual.tokens))
        sides = [_line(side, side.tokens[end]) if end < len(side.tokens) else "" for side in (expected, actual)]
        return Difference(name, "text", sides[0], sides[1])
    if all(left.text == right.text for left, right in decimals):
        return None
    rtol = criteria.rtol_for("float32")
    slack = [_last_digit(*pair) + rtol * expected.measures_error(pair[0]) if rtol else 0.0 for pair in decimals]
    values = np.array([[float(token.text) for token in pair] for pair in decimals]).T
    found = compare_close(name, values[0], values[1], Tolerance(rtol, criteria.atol or 0.0, np.array(slack)))
    if found is None:
        return None
    left, right = decimals[found.index[0]]
    return replace(found, expected=left.text, actual=right.text, index=(left.line + 1,))


def varying_places(repeats: Sequence[Printed], criteria: Criteria) -> set[Place]:
    """Where runs of one version disagree by more than the tolerance."""
    first = {token.place: token for token in repeats[0].tokens if token.place}
    varying = {
        token.place
        for other in repeats[1:]
        for token in other.tokens
        if token.place in first and token.place is not None and _moved(first[token.place], token, criteria)
    }
    # In a table of coarse timings, some rows agree by chance: a column that mostly varies, varies.
    rows = Counter((place.shape, place.column) for place in first)
    moved = Counter((place.shape, place.column) for place in varying)
    columns = {column for column, count in moved.items() if count >= 3 and count > rows[column] / 2}
    return varying | {place for place in first if (place.shape, place.column) in columns}


def version_places(runs: Iterable[tuple[Printed, Mapping[str, str]]]) -> set[Place]:
    """Where every run prints its own version of one and the same package, and not all print the same."""
    owners: dict[Place, set[str]] = {}
    texts: dict[Place, set[str]] = {}
    for printed, versions in runs:
        by_text = _owners_by_text(versions)
        for token in printed.tokens:
            if token.place and owners.get(token.place) != set():
                here = by_text.get(token.text.partition("+")[0], set())
                owners[token.place] = owners.get(token.place, here) & here
                if here:
                    texts.setdefault(token.place, set()).add(token.text)
    return {place for place, names in owners.items() if names and len(texts[place]) > 1}


def _owners_by_text(versions: Mapping[str, str]) -> dict[str, set[str]]:
    owners: dict[str, set[str]] = {}
    for name, version in versions.items():
        public = version.partition("+")[0]
        spellings = {public, public.partition(".post")[0], re.sub(r"^(\d+\.\d+)$", r"\1.0", public)}
        if name == "python":
            spellings.add(public.rpartition(".")[0])
        for spelling in spellings:
            owners.setdefault(spelling, set()).add(name)
    return owners


def _are_decimals(left: Token, right: Token) -> bool:
    return left.is_number and right.is_number and not all(_INTEGER.fullmatch(side.text) for side in (left, right))


def _moved(left: Token, right: Token, criteria: Criteria) -> bool:
    if left.text == right.text or not _are_decimals(left, right):
        return left.text != right.text
    one, other = float(left.text), float(right.text)
    # A clock's reading moves by far less than its size, and would hide every other number if it were kept.
    scale = min(max(abs(one), abs(other)), 1e3)
    return not abs(one - other) <= criteria.rtol_for("float32") * scale


def _last_digit(left: Token, right: Token) -> float:
    """One unit of the finer side's last digit. `1.` and `2.` show no decimal, so they are what they say."""
    units = []
    for token in (left, right):
        parts = _DECIMAL.fullmatch(token.text)
        if parts and (parts[1] or parts[2]):
            units.append(float(f"1e{min(300, int(parts[2] or 0) - len(parts[1] or ''))}"))
    return min(units, default=0.0) * (1 + 1e-9)


def _line(printed: Printed, token: Token) -> str:
    line = printed.lines[token.line].strip()
    start = max(0, line.find(token.text) - _LINE_LIMIT // 2) if len(line) > _LINE_LIMIT else 0
    return line[start : start + _LINE_LIMIT]
