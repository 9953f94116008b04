"""Compares printed text, token by token, and learns which places in it hold no result."""

import functools
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np

from bisect_env.compare.criteria import Criteria
from bisect_env.compare.numbers import LARGEST_RESIDUE, Tolerance, compare_close, is_residue
from bisect_env.compare.tokens import Place, Printed, Token
from bisect_env.model.finding import Difference

_INTEGER = re.compile(r"[-+]?\d+")
_DECIMAL = re.compile(r"[-+]?\d*(?:\.(\d*))?(?:[eE]([-+]?\d{1,3}))?")
_LINE_LIMIT = 160


def compare(
    name: str,
    expected: Printed,
    actual: Printed,
    criteria: Criteria,
    masked: Collection[Place] = (),
    *,
    rounded: bool = True,
    integers: bool = False,
) -> Difference | None:
    """`rounded`: a number may be off by one in its last digit, as it was cut short to be printed.

    `integers`: the tolerance holds for those too.
    """
    rtol = criteria.rtol_for("float32")
    lefts, rights, slack, where = array("d"), array("d"), array("d"), array("q")
    for at, (left, right) in enumerate(zip_longest(expected.tokens, actual.tokens)):
        if left is None or right is None:
            return Difference(name, "text", _line(expected, left), _line(actual, right))
        is_masked = left.place in masked or right.place in masked
        if is_masked and left.place and right.place and left.is_finite == right.is_finite:
            continue
        if not (_are_decimals(left, right) or (integers and left.is_number and right.is_number)):
            if left.text != right.text:
                return Difference(name, "text", _line(expected, left), _line(actual, right))
        elif criteria.strict or not _are_residues(left, right):
            has_slack = rounded and rtol and left.text != right.text
            slack.append(_finer_digit(left, right) + rtol * expected.measures_error(left) if has_slack else 0.0)
            lefts.append(float(left.text))
            rights.append(float(right.text))
            where.append(at)
    found = compare_close(
        name, np.array(lefts), np.array(rights), Tolerance(rtol, criteria.atol or 0.0, np.array(slack))
    )
    if found is None:
        return None
    left, right = (next(islice(side.tokens, where[found.index[0]], None)) for side in (expected, actual))
    return replace(found, expected=left.text, actual=right.text, index=(left.line + 1,))


def varying_places(repeats: Sequence[Printed], criteria: Criteria) -> set[Place]:
    """Where runs of one version disagree by more than the tolerance."""
    if all(run.scrubbed == repeats[0].scrubbed for run in repeats):
        return set()
    first = {token.place: token for run in reversed(repeats) for token in run.tokens if token.place and token.is_finite}
    varying = {
        token.place
        for other in repeats[1:]
        for token in other.tokens
        if token.place is not None and token.is_finite and _moved(first[token.place], token, criteria)
    }
    # In a table of coarse timings, some rows agree by chance: a column that mostly varies, varies.
    rows = Counter((place.shape, place.column) for place in first)
    moved = Counter((place.shape, place.column) for place in varying)
    columns = {column for column, count in moved.items() if count >= 3 and count > rows[column] / 2}
    return varying | {place for place in first if (place.shape, place.column) in columns}


class Versions:
    """Where one text holds a version of the environment that printed it."""

    def __init__(self, text: Printed, versions: Mapping[str, str]) -> None:
        by_text = _owners_by_text(versions) if text.lines else {}
        self.places = text.places
        self.found = {place: (word, by_text[word.partition("+")[0]]) for place, word in text.find(by_text)}


def version_places(runs: Iterable[Versions]) -> set[Place]:
    """Where every run prints its own version of one and the same package, and not all print the same."""
    runs = list(runs)

    def is_one(place: Place) -> bool:
        if any(place in run.places and place not in run.found for run in runs):
            return False
        texts, owners = zip(*(run.found[place] for run in runs if place in run.found), strict=True)
        return len(set(texts)) > 1 and bool(set.intersection(*owners))

    return set(filter(is_one, {place for run in runs for place in run.found}))


def _owners_by_text(versions: Mapping[str, str]) -> dict[str, set[str]]:
    owners: dict[str, set[str]] = {}
    for name, version in versions.items():
        public = version.partition("+")[0]
        for spelling in _spellings(public):
            owners.setdefault(spelling, set()).add(name)
    return owners


@functools.lru_cache(maxsize=4096)
def _spellings(version: str) -> frozenset[str]:
    """In full, cut to two or three parts, or packed into one integer as GPU libraries report theirs."""
    release = re.match(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", version)
    if release is None:
        return frozenset({version})
    major, minor, patch = (int(part or 0) for part in release.groups())
    packed = (str(major * scale + minor * 100 + patch) for scale in (1000, 10000) if major)
    return frozenset({version, version.partition(".post")[0], f"{major}.{minor}", f"{major}.{minor}.{patch}", *packed})


def _are_residues(left: Token, right: Token) -> bool:
    if left.text == right.text or abs(float(left.text)) >= LARGEST_RESIDUE:
        return False
    return all(is_residue(float(side.text), last_digit(side.text)) for side in (left, right))


def _are_decimals(left: Token, right: Token) -> bool:
    return left.is_number and right.is_number and not (_INTEGER.fullmatch(left.text) and _INTEGER.fullmatch(right.text))


def _moved(left: Token, right: Token, criteria: Criteria) -> bool:
    if left.text == right.text or not _are_decimals(left, right):
        return left.text != right.text
    one, other = float(left.text), float(right.text)
    # A clock's reading moves by far less than its size, and would hide every other number if it were kept.
    scale = min(max(abs(one), abs(other)), 1e3)
    return not abs(one - other) <= criteria.rtol_for("float32") * scale


def last_digit(number: str) -> float:
    """One unit of it. `1.` and `2` show no decimal, so they are what they say, and this is 0."""
    parts = _DECIMAL.fullmatch(number)
    if not parts or not (parts[1] or parts[2]):
        return 0.0
    return float(f"1e{min(300, int(parts[2] or 0) - len(parts[1] or ''))}")


def _finer_digit(left: Token, right: Token) -> float:
    return min(filter(None, (last_digit(left.text), last_digit(right.text))), default=0.0) * (1 + 1e-9)


def _line(printed: Printed, token: Token | None) -> str:
    if token is None:
        return ""
    line = printed.lines[token.line].strip()
    start = max(0, line.find(token.text) - _LINE_LIMIT // 2) if len(line) > _LINE_LIMIT else 0
    return line[start : start + _LINE_LIMIT]
