"""Splits printed text into tokens. Each that holds a digit gets a place, by which it is found again in other runs.

A line's shape is its tokens with those blanked out: "epoch 1 loss 0.5" and "epoch 2 loss 0.4" have the same shape.
"""

import re
import sys
from array import array
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from bisect_env.compare.criteria import Criteria
from bisect_env.compare.noise import NOISE, NUMBER, plain, scrub, visible_lines, without_separators

DEVICE_NAMES = r",? ?device=['\"]?\w+(?::\d+)?['\"]?|\b(?:cpu|cuda|gpu|rocm)(?:device)?(?::\d+(?![.\d]))?\b"
_DEVICE_NAMES = re.compile(DEVICE_NAMES, re.IGNORECASE)
_TUPLE = re.compile(r"(?<=[(\[])(?:\w+=)?'?(\d+)'?, ?(?:\w+=)?'?(\d+)\b'?(?:, ?(?:\w+=)?'?(\d+)\b)?")
_TOKEN = re.compile(
    r"(?P<word>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a UUID
    r"|\d+\.\d+(?:\.\d+|[.-]?(?:a|b|rc|post|dev)\d+)+(?:\+[\w.]*\w)?"  # a version that is no number
    r"|(?=\d+[a-df])[0-9a-f]{6,}\b|(?=[0-9a-f]{12})(?=\d+e\d*[a-f])[0-9a-f]+\b)"  # a hash
    rf"|(?P<number>{NUMBER}|[-+]?(?ai:nan|inf(?:inity)?)\b)"
    r"|(?P<name>v(?=\d+\.\d)|[^\W\d]\w*(?:-(?=\d+\.\d))?)"
    r"|\S"
)
_ENDS_OF_NAN_AND_INF = "nNfFyY"
_WORDS_KEPT_WHEN_TRUNCATED = 20_000
_LONGEST_CACHED = 400
_ZEROS = str.maketrans("123456789", "0" * 9)
"""Makes the key for caches: lines that differ only in their digits are split alike, and a log has few others."""


class _Span(NamedTuple):
    """A token within its line."""

    start: int
    end: int
    is_number: bool
    column: int | None
    """None if it has no place."""
    is_device: bool


class Place(NamedTuple):
    """Where a token stands, in a form that survives added lines: the line's shape, which such line, which token."""

    shape: str
    occurrence: int
    column: int


class Token(NamedTuple):
    text: str
    is_number: bool
    line: int
    place: Place | None
    """None for plain words and punctuation, which are never masked."""

    @property
    def is_finite(self) -> bool:
        """A timing is never NaN, so a NaN counts even where the number is left out, and proves nothing steady."""
        return not self.is_number or self.text[-1] not in _ENDS_OF_NAN_AND_INF


@dataclass(frozen=True)
class Printed:
    """A text. Its tokens are made on demand: stored, they would take a hundred times its memory."""

    lines: tuple[str, ...] = ()
    scrubbed: tuple[str, ...] = ()
    """The same lines without their noise."""
    files: tuple[str, ...] = ()
    """For each line. The places of one file are not those of another."""
    left_out: frozenset[str] = frozenset()
    """The kinds of noise that it had."""
    hidden: re.Pattern[str] | None = None
    """What it matches in a line gives no tokens."""

    @property
    def tokens(self) -> Iterator[Token]:
        for number, line, shape, occurrence, spans in self._layouts():
            hidden = _covered(self.hidden, line) if self.hidden else ()
            for start, end, is_number, column, _ in spans:
                if start not in hidden:
                    place = None if column is None else Place(shape, occurrence, column)
                    yield Token(line[start:end], is_number, number, place)

    def find_versions(self, versions: Container[str]) -> Iterator[tuple[Place, str]]:
        """The tokens that spell one of these versions, but for a suffix such as +cu121. Those of (2, 1) spell 2.1."""
        for _, line, shape, occurrence, spans in self._layouts():
            in_tuples = dict(_parts_of_tuples(line)) if "," in line else {}
            for start, end, _, column, _ in spans:
                word = in_tuples.get(start, line[start:end])
                if column is not None and word.partition("+")[0] in versions:
                    yield Place(shape, occurrence, column), word

    def _layouts(self) -> Iterator[tuple[int, str, str, int, Iterable[_Span]]]:
        """For each line: its number, its text, its shape, which line of that shape it is, and its tokens."""
        seen: dict[str, int] = {}
        for number, (line, file) in enumerate(zip(self.scrubbed, self.files, strict=True)):
            is_long = len(line) > _LONGEST_CACHED
            shape, spans = (_shape(line), _spans(line)) if is_long else _cached_layout(line.translate(_ZEROS))
            shape = sys.intern(file + shape)
            seen[shape] = seen.get(shape, 0) + 1
            yield number, line, shape, seen[shape], spans

    @cached_property
    def places(self) -> "Places":
        counts: dict[str, int] = {}
        not_finite: set[Place] = set()
        for _, line, shape, occurrence, spans in self._layouts():
            counts[shape] = occurrence
            for _, end, is_number, column, _ in spans:
                if is_number and column is not None and line[end - 1] in _ENDS_OF_NAN_AND_INF:
                    not_finite.add(Place(shape, occurrence, column))
        return Places(counts, not_finite)

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.scrubbed))

    def without(self, pattern: re.Pattern[str]) -> "Printed":
        return replace(self, hidden=pattern)


@dataclass(frozen=True)
class Places:
    """The set of places in one text, stored compactly as the number of lines of each shape."""

    counts: Mapping[str, int]
    not_finite: Collection[Place]

    def __contains__(self, place: Place) -> bool:
        return place.occurrence <= self.counts.get(place.shape, 0)


def joined(texts: Sequence[Printed]) -> Printed:
    if len(texts) == 1:
        return texts[0]
    return Printed(
        lines=tuple(line for text in texts for line in text.lines),
        scrubbed=tuple(line for text in texts for line in text.scrubbed),
        files=tuple(file for text in texts for file in text.files),
        left_out=frozenset(kind for text in texts for kind in text.left_out),
    )


def read(text: str, criteria: Criteria, *, truncated: bool = False, returned: bool = False, file: str = "") -> Printed:
    """In a text that `probe()` has `returned`, times are results and stay."""
    if truncated:
        text = _both_ends(text)
    text = plain(text)
    if pattern := criteria.metric_pattern:
        text = pattern.sub(_without_first_group, text)
    lines = [kept for line in visible_lines(text) if (kept := _select(line, criteria)).strip()]
    scrubbed: list[str] = []
    left_out: set[str] = set()
    for line in without_separators("\n".join(lines)).split("\n") if lines else ():
        if len(line) > _LONGEST_CACHED or _has_noise(line.translate(_ZEROS)):
            line, names = scrub(line, ("temporary paths", "addresses") if returned else NOISE)
            left_out |= names
        scrubbed.append(line)
    return Printed(tuple(lines), tuple(scrubbed), (file,) * len(lines), frozenset(left_out))


@lru_cache(maxsize=1024)
def _cached_layout(line: str) -> tuple[str, tuple[_Span, ...]]:
    return _shape(line), tuple(_spans(line))


@lru_cache(maxsize=4)
def _shape(line: str) -> str:
    """Device names are no part of it, so a place is the same place on the CPU and on the GPU."""
    spans = (span for span in _spans(line) if not span.is_device)
    return " ".join(line[span.start : span.end] if span.column is None else "\0" for span in spans)


def _spans(line: str) -> Iterator[_Span]:
    in_a_device = _covered(_DEVICE_NAMES, line)
    column = 0
    for match in _TOKEN.finditer(line):
        is_number, is_device = match.lastgroup == "number", match.start() in in_a_device
        has_a_place = not is_device and (is_number or any(map(str.isdigit, match[0])))
        yield _Span(*match.span(), is_number, column if has_a_place else None, is_device)
        column += not is_device


def _covered(pattern: re.Pattern[str], line: str) -> set[int]:
    return {index for match in pattern.finditer(line) for index in range(*match.span())}


def _parts_of_tuples(line: str) -> Iterator[tuple[int, str]]:
    """Where each of a tuple's first integers starts, and all of them joined by dots."""
    for match in _TUPLE.finditer(line):
        parts = {match.start(group): match[group] for group in (1, 2, 3) if match[group]}
        yield from dict.fromkeys(parts, ".".join(parts.values())).items()


@lru_cache(maxsize=1024)
def _has_noise(line: str) -> bool:
    return bool(scrub(line)[1])


def _without_first_group(match: re.Match[str]) -> str:
    start, end = match.span(1)
    return match[0] if start < 0 else f"{match.string[match.start() : start]} {match.string[end : match.end()]}"


def _select(line: str, criteria: Criteria) -> str:
    """What `--ignore` and `--match` leave of a line. A pattern acts on its groups if it has any, else on the line."""
    for pattern in criteria.ignore:
        for match in reversed(list(re.finditer(pattern, line))):
            if not match.re.groups:
                return ""
            for start, end in sorted({match.span(group + 1) for group in range(match.re.groups)}, reverse=True):
                line = line[:start] + " " * (end - start) + line[end:] if start >= 0 else line
    if criteria.match is None:
        return line
    matches = list(re.finditer(criteria.match, line))
    if matches and not matches[0].re.groups:
        return line
    return " ".join(group for match in matches for group in match.groups() if group)


def _both_ends(text: str) -> str:
    """Cut by words, not by bytes, so that two runs whose numbers differ in width are cut at the same place."""
    starts = array("q", (match.start() for match in re.finditer(r"\S{1,200}\s*", text)))
    keep = min(_WORDS_KEPT_WHEN_TRUNCATED, len(starts) // 4)
    return f"{text[: starts[keep]]}\n{text[starts[-keep] :]}" if keep else ""
