"""Cuts printed text into tokens, leaving out what is plainly no result: times, addresses, temporary paths."""

import re
import sys
from array import array
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from bisect_env.compare.criteria import Criteria

_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?"
_CLOCK = r"\d{1,2}:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?(?:Z|[-+]\d\d:?\d\d| UTC| GMT)?"
_UNIT = r"(?:[nuµμm]?s|m?secs?|(?:milli|micro|nano)?seconds?|minutes?)"
_COUNTED = r"(?:iter|step|epoch|eval|call|tr[yi]|attempt|round|pass)"
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d|{_DAY}{_MONTH} +\d\d?,?(?: \d{{4}})?|{_DAY}\d\d? {_MONTH} \d{{4}}"
# A date alone is left in: it is as likely to be a result as to be today's.
NOISE = {
    "temporary paths": re.compile(r"(?:<(?:tmp|home)>|(?<![\w>])/(?:var/)?tmp|/dev/shm)/[^\s'\",;:)\]]+"),
    "timestamps": re.compile(rf"\b(?:(?:{_DATE})[T ,]+)?{_CLOCK}(?: \d{{4}}\b)?"),
    "addresses": re.compile(r"(?<=at )0x[0-9a-fA-F]{6,}\b|\b0x[0-9a-f]{12}\b"),
    "timings": re.compile(
        rf"(?<![\w.]){_NUMBER} ?(?:{_UNIT}(?:/\w+)?|(?:it|steps?|samples|batch|tokens|images)/s(?:ec)?)(?![\w=/])"
        rf"|(?i:\b(?:took|elapsed(?:[ _]time)?|(?:wall|run|cpu)[ _-]?time)\b[ :=]*{_NUMBER}"
        rf"(?: ?{_UNIT}\b|(?![\w.]*\d| ?{_COUNTED})))"
    ),
}
_DEVICE_NAMES = re.compile(
    r"(?i),? ?device=['\"]?\w+(?::\d+)?['\"]?|\b(?:cpu|cuda|gpu|rocm)(?:device)?(?::\d+(?![.\d]))?\b"
)
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x08")
_TOKEN = re.compile(
    r"(?P<word>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a UUID
    r"|\d+\.\d+(?:\.\d+|\.?(?:a|b|rc|post|dev)\d+)+(?:\+[\w.]*\w)?"  # a version that is no number
    r"|(?=\d+[a-df])[0-9a-f]{6,}\b|(?=[0-9a-f]{12})(?=\d+e\d*[a-f])[0-9a-f]+\b)"  # a hash
    rf"|(?P<number>{_NUMBER}|[-+]?(?ai:nan|inf(?:inity)?)\b)"
    r"|(?P<name>v(?=\d+\.\d)|[^\W\d]\w*(?:-(?=\d+\.\d))?)"
    r"|\S"
)
_ERROR_WORDS = re.compile(
    r"(?i)(?<![a-z])(?:max|abs|rel|mean)*(?:diff(?:erence)?|err(?:or)?|gap|delta|resid(?:ual)?|mismatch|deviation)s?(?![a-z])"
)
_ENDS_OF_NAN_AND_INF = "nNfFyY"
_WORDS_KEPT_WHEN_TRUNCATED = 20_000
_LONGEST_REMEMBERED = 400
_ZEROS = str.maketrans("123456789", "0" * 9)
"""Lines that differ only in their digits are cut alike, so a log of any length has few that need cutting."""


_Span = tuple[int, int, bool, int | None, bool]
"""A token's start and end, whether it is a number, its column as a place, and whether it names a device."""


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
    """Its tokens are made whenever they are asked for: held, they would take a hundred times the room of the text."""

    lines: tuple[str, ...] = ()
    scrubbed: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """For each line. The places of one file are not those of another."""
    left_out: frozenset[str] = frozenset()
    hides_devices: bool = False

    @property
    def tokens(self) -> Iterator[Token]:
        for number, line, shape, occurrence, spans in self._rows():
            for start, end, is_number, column, is_device in spans:
                if not (is_device and self.hides_devices):
                    place = None if column is None else Place(shape, occurrence, column)
                    yield Token(line[start:end], is_number, number, place)

    def find(self, texts: Container[str]) -> Iterator[tuple[Place, str]]:
        """The tokens with a place that are among `texts`, but for a local version such as +cu121."""
        for _, line, shape, occurrence, spans in self._rows():
            for start, end, _, column, _ in spans:
                if column is not None and line[start:end].partition("+")[0] in texts:
                    yield Place(shape, occurrence, column), line[start:end]

    def _rows(self) -> Iterator[tuple[int, str, str, int, Iterable[_Span]]]:
        seen: dict[str, int] = {}
        for number, (line, file) in enumerate(zip(self.scrubbed, self.files, strict=True)):
            is_long = len(line) > _LONGEST_REMEMBERED
            shape, spans = (_shape(line), _spans(line)) if is_long else _cut(line.translate(_ZEROS))
            shape = sys.intern(file + shape)
            seen[shape] = seen.get(shape, 0) + 1
            yield number, line, shape, seen[shape], spans

    @cached_property
    def places(self) -> "Places":
        depths: dict[str, int] = {}
        not_finite: set[Place] = set()
        for _, line, shape, occurrence, spans in self._rows():
            depths[shape] = occurrence
            for _, end, is_number, column, _ in spans:
                if is_number and column is not None and line[end - 1] in _ENDS_OF_NAN_AND_INF:
                    not_finite.add(Place(shape, occurrence, column))
        return Places(depths, not_finite)

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.scrubbed))

    def measures_error(self, token: Token) -> bool:
        return names_an_error(self.lines[token.line][:200])

    def without_devices(self) -> "Printed":
        return replace(self, hides_devices=True)


@dataclass(frozen=True)
class Places:
    """A set of the places of one text, in little room: each shape of line occurs so many times."""

    depths: Mapping[str, int]
    not_finite: Collection[Place]

    def __contains__(self, place: Place) -> bool:
        return place.occurrence <= self.depths.get(place.shape, 0)


def joined(texts: Sequence[Printed]) -> Printed:
    if len(texts) == 1:
        return texts[0]
    lines, scrubbed, files = (
        tuple(each for text in texts for each in getattr(text, part)) for part in ("lines", "scrubbed", "files")
    )
    return Printed(lines, scrubbed, files, frozenset().union(*(text.left_out for text in texts)))


def names_an_error(label: str) -> bool:
    """A small error, such as `max diff 1e-7`, is itself rounding noise, however many times it grows."""
    return bool(_ERROR_WORDS.search(label))


def plain(text: str) -> str:
    """Without colours and other instructions to a terminal."""
    return _ESCAPES.sub("", text)


def scrub(text: str, kinds: Iterable[str] = NOISE) -> tuple[str, frozenset[str]]:
    left_out = set()
    for name in kinds:
        text, count = NOISE[name].subn(" ", text)
        if count:
            left_out.add(name)
    return text, frozenset(left_out)


def read(text: str, criteria: Criteria, *, truncated: bool = False, returned: bool = False, file: str = "") -> Printed:
    """A time that `probe()` has `returned` is a result."""
    if truncated:
        text = _both_ends(text)
    text = plain(text)
    if pattern := criteria.metric_pattern:
        text = pattern.sub(_without_first_group, text)
    # A terminal shows only what follows a line's last carriage return: progress bars end as their final state.
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")]
    lines = [kept for line in lines if (kept := _select(line, criteria)).strip()]
    scrubbed: list[str] = []
    left_out: set[str] = set()
    for line in lines:
        if len(line) > _LONGEST_REMEMBERED or _has_noise(line.translate(_ZEROS)):
            line, names = scrub(line, ("temporary paths", "addresses") if returned else NOISE)
            left_out |= names
        scrubbed.append(line)
    return Printed(tuple(lines), tuple(scrubbed), (file,) * len(lines), frozenset(left_out))


@lru_cache(maxsize=1024)
def _cut(line: str) -> tuple[str, tuple[_Span, ...]]:
    return _shape(line), tuple(_spans(line))


@lru_cache(maxsize=4)
def _shape(line: str) -> str:
    """Device names are no part of it, so a place is the same place on the CPU and on the GPU."""
    spans = (span for span in _spans(line) if not span[4])
    return " ".join(line[start:end] if column is None else "\0" for start, end, _, column, _ in spans)


def _spans(line: str) -> Iterator[_Span]:
    in_a_device = {index for match in _DEVICE_NAMES.finditer(line) for index in range(*match.span())}
    column = 0
    for match in _TOKEN.finditer(line):
        is_number, is_device = match.lastgroup == "number", match.start() in in_a_device
        has_a_place = not is_device and (is_number or any(map(str.isdigit, match[0])))
        yield *match.span(), is_number, column if has_a_place else None, is_device
        column += not is_device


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
