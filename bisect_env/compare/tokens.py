"""Cuts printed text into tokens, leaving out what is plainly no result: times, addresses, temporary paths."""

import re
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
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
_WORDS_KEPT_WHEN_TRUNCATED = 20_000
_LONGEST_REMEMBERED = 200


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
        return not self.is_number or self.text[-1] not in "nNfFyY"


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
        seen: Counter[str] = Counter()
        for number, (line, file) in enumerate(zip(self.scrubbed, self.files, strict=True)):
            shape, found = _cut(line) if len(line) > _LONGEST_REMEMBERED else _remembered(line)
            shape = sys.intern(file + shape)
            seen[shape] += 1
            for text, is_number, column, is_device in found:
                if not (is_device and self.hides_devices):
                    yield Token(text, is_number, number, None if column is None else Place(shape, seen[shape], column))

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.scrubbed))

    def measures_error(self, token: Token) -> bool:
        return names_an_error(self.lines[token.line][:200])

    def without_devices(self) -> "Printed":
        return replace(self, hides_devices=True)


class Places:
    """A set of the places of one text, in little room: each column of each shape of line goes down so many lines."""

    def __init__(self, tokens: Iterable[Token]) -> None:
        self._depths: dict[tuple[str, int], int] = {}
        self.not_finite: set[Place] = set()
        for token in tokens:
            if token.place:
                self._depths[token.place.shape, token.place.column] = token.place.occurrence
                self.not_finite.update(() if token.is_finite else [token.place])

    def __contains__(self, place: Place) -> bool:
        return place.occurrence <= self._depths.get((place.shape, place.column), 0)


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
        line, names = scrub(line, ("temporary paths", "addresses") if returned else NOISE)
        left_out |= names
        scrubbed.append(line)
    return Printed(tuple(lines), tuple(scrubbed), (file,) * len(lines), frozenset(left_out))


def _cut(line: str) -> tuple[str, list[tuple[str, bool, int | None, bool]]]:
    """Its shape and, of each token: the text, whether it is a number, its column as a place, whether it names a device.

    Device names are no part of a line's shape, so a place is the same place on the CPU and on the GPU.
    """
    in_a_device = {index for match in _DEVICE_NAMES.finditer(line) for index in range(*match.span())}
    words: list[str] = []
    found = []
    for match in _TOKEN.finditer(line):
        text, is_number, is_device = match[0], match.lastgroup == "number", match.start() in in_a_device
        has_a_place = not is_device and (is_number or any(map(str.isdigit, text)))
        found.append((text, is_number, len(words) if has_a_place else None, is_device))
        if not is_device:
            words.append("#" if has_a_place else text)
    return " ".join(words), found


_remembered = lru_cache(maxsize=4096)(_cut)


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
