"""Cuts printed text into tokens, leaving out what is plainly no result: times, addresses, temporary paths."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from bisect_env.compare.criteria import Criteria

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?"
_CLOCK = r"\d{1,2}:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?(?:Z|[-+]\d\d:?\d\d| UTC| GMT)?"
_UNIT = r"(?:[nuµμm]?s|m?secs?|(?:milli|micro|nano)?seconds?|minutes?)"
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d|{_DAY}{_MONTH} +\d\d?,?(?: \d{{4}})?|{_DAY}\d\d? {_MONTH} \d{{4}}"
# A date alone is left in: it is as likely to be a result as to be today's.
NOISE = {
    "temporary paths": re.compile(r"(?:<(?:tmp|home)>|(?<![\w>])/(?:var/)?tmp|/dev/shm)/[^\s'\",;:)\]]+"),
    "timestamps": re.compile(rf"\b(?:(?:{_DATE})[T ,]+)?{_CLOCK}(?: \d{{4}}\b)?"),
    "addresses": re.compile(r"(?<=at )0x[0-9a-fA-F]{6,}\b|\b0x[0-9a-f]{12}\b"),
    "timings": re.compile(
        rf"(?<![\w.]){_NUMBER} ?(?:{_UNIT}(?:/\w+)?|(?:it|steps?|samples|batch|tokens|images)/s(?:ec)?)(?![\w=/])"
        rf"|(?i:\b(?:took|elapsed(?:[ _]time)?|(?:wall|run|cpu)[ _-]?time)\b[ :=]*{_NUMBER}(?: ?{_UNIT}\b)?)"
    ),
}
DEVICE_NAMES = re.compile(r"(?i),? ?device=['\"]?\w+(?::\d+)?['\"]?|\b(?:cpu|cuda|gpu|rocm)(?:device)?(?::\d+)?\b")
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x08")
_TOKEN = re.compile(
    r"(?P<word>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a UUID
    r"|\d+\.\d+(?:\.\d+|\.?(?:a|b|rc|post|dev)\d+)+(?:\+[\w.]*\w)?"  # a version that is no number
    r"|(?=\d+[a-df])[0-9a-f]{6,}\b|(?=[0-9a-f]{12})(?=\d+e\d*[a-f])[0-9a-f]+\b)"  # a hash
    rf"|(?P<number>{_NUMBER}|[-+]?(?i:nan|inf(?:inity)?)\b)"
    r"|(?P<name>v(?=\d+\.\d)|[^\W\d]\w*(?:-(?=\d+\.\d))?)"
    r"|\S"
)
_ERROR_WORDS = re.compile(r"(?i)diff|err|gap|delta|resid|mismatch|deviation")
_WORDS_KEPT_WHEN_TRUNCATED = 20_000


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


@dataclass(frozen=True)
class Printed:
    lines: tuple[str, ...]
    tokens: tuple[Token, ...]
    left_out: frozenset[str]

    def measures_error(self, token: Token) -> bool:
        """A printed error such as `max diff 1e-7` is itself rounding noise, however much it changes."""
        return bool(_ERROR_WORDS.search(self.lines[token.line][:200]))


def scrub(text: str) -> tuple[str, frozenset[str]]:
    left_out = set()
    for name, pattern in NOISE.items():
        text, count = pattern.subn(" ", text)
        if count:
            left_out.add(name)
    return text, frozenset(left_out)


def read(text: str, criteria: Criteria, *, truncated: bool = False, hide_devices: bool = False) -> Printed:
    if truncated:
        text = _both_ends(text)
    # A terminal shows only what follows a line's last carriage return: progress bars end as their final state.
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in _ESCAPES.sub("", text).split("\n")]
    lines = [kept for line in lines if (kept := _select(line, criteria)).strip()]
    tokens: list[Token] = []
    left_out: set[str] = set()
    seen: Counter[str] = Counter()
    for number, line in enumerate(lines):
        line, names = scrub(DEVICE_NAMES.sub(" ", line) if hide_devices else line)
        left_out |= names
        tokens += _tokens(line, number, seen)
    return Printed(tuple(lines), tuple(tokens), frozenset(left_out))


def _tokens(line: str, number: int, seen: Counter[str]) -> list[Token]:
    found = [(match.group(), match.lastgroup == "number") for match in _TOKEN.finditer(line)]
    variable = [is_number or any(map(str.isdigit, text)) for text, is_number in found]
    shape = " ".join("#" if varies else text for (text, _), varies in zip(found, variable, strict=True))
    seen[shape] += 1
    return [
        Token(text, is_number, number, Place(shape, seen[shape], column) if variable[column] else None)
        for column, (text, is_number) in enumerate(found)
    ]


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
    words = re.findall(r"\S{1,200}\s*", text)
    keep = min(_WORDS_KEPT_WHEN_TRUNCATED, len(words) // 4)
    return "".join(words[:keep]) + "\n" + "".join(words[len(words) - keep :])
