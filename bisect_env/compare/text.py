"""Turns a run's output into lines, with the objects that the probe printed in place of their text.

The guest records each text that the probe's own code printed, and how its objects are spelt in full (see
guest/_bisect_env_spell.py for the marks). Each text is looked up in the output, in order. The rest of the output is
foreign: a library, C code or a child process wrote it.
"""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bisect_env.compare import numbers, patterns
from bisect_env.compare.criteria import Criteria
from bisect_env.model.run import Output

EXACT, ARRAY, BREAK, UNREAD = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
_SPANNED, _SOURCE = "\ufdd4", "\ufdd5"
"""For each newline that an object's text had; and before the number of the record that a line comes from."""
GAP = "\n[bisect-env: the middle of this output was dropped]\n"
NUMBER = rf"{EXACT}?(?:{patterns.NUMBER}|[-+]?(?ai:nan|inf(?:inity)?)\b)"

_LINES_KEPT_WHEN_TRUNCATED = 50_000
_MOST_MISSES, _NEARBY = 20, 1 << 12
_ARRAY = re.compile(rf"{ARRAY}(\d+){ARRAY}")
_NUMBERS = re.compile(NUMBER)
_RECORD_NUMBER = re.compile(rf"{_SOURCE}(\d+){_SOURCE}")
_DECIMAL = re.compile(r"[-+]?\d*(?:\.(\d*))?(?:[eE]([-+]?\d{1,3}))?")
_INTEGER = re.compile(r"(?!-0$)[-+]?\d+")  # only a float prints as -0


def _nest(depth: int) -> str:
    inner = f"|{_nest(depth - 1)}" if depth else ""
    return rf"\[(?:[\s,]|\.\.\.|{NUMBER}(?=[\s,\]]){inner})++\]"


_BRACKETS = re.compile(_nest(5))


class Printed(NamedTuple):
    kind: str
    """`stdout`, `stderr`, `log`, or `script` for a bare expression."""
    source: str
    """The line of the probe that it came from."""
    line: int
    text: str
    spelling: str | None
    arrays: Sequence[Output]


@dataclass(frozen=True)
class Values:
    """An array, which was an object or was read from text."""

    array: numbers.Array
    dtype: str
    words: Sequence[str] = ()
    """Of one from text: each number as it was written."""
    is_cut: bool = False
    """The text left some of it out."""


class Line(NamedTuple):
    number: int
    text: str
    record: Printed | None
    """None if it is foreign."""


def records(said: bytes, objects_size: int) -> Iterator[Printed]:
    """The probe could write to that file, and may have died in the middle of a line."""
    for line in said.split(b"\n"):
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            kind, source, number, text, spelling, described = json.loads(line.decode(errors="backslashreplace"))
            arrays = [
                Output("", str(dtype), str(storage), tuple(map(int, shape)), int(offset), int(size))
                for dtype, storage, shape, offset, size in described
            ]
            is_sound = isinstance(spelling, str) and all(each.fits(objects_size) for each in arrays)
            yield Printed(str(kind), str(source), int(number), str(text), spelling if is_sound else None, arrays)


def is_integer(word: str) -> bool:
    return bool(_INTEGER.fullmatch(word))


def is_number(word: str) -> bool:
    return bool(_NUMBERS.fullmatch(word))


def floats(words: Iterable[str]) -> numbers.Array:
    return np.array([float(word.lstrip(EXACT)) for word in words])


def last_digit(number: str) -> float:
    """Returns one unit of the last digit.

    That is 0 for `2`, `1e+06` and numpy's `1.` and `1.e-05`, which count as exact.
    """
    parts = _DECIMAL.fullmatch(number.lstrip(EXACT))
    if parts is None:
        return 0.0
    decimals, exponent = parts[1], int(parts[2] or 0)
    if decimals == "" or (decimals is None and exponent >= 0):
        return 0.0
    return float(f"1e{min(300, exponent - len(decimals or ''))}")


@dataclass
class Stream:
    """One text, and where in it the records were found."""

    text: str
    found: list[tuple[int, Printed]] = field(default_factory=list)
    _end: int = 0
    _misses: int = 0

    def find(self, record: Printed) -> bool:
        """A text may have gone elsewhere. After many misses only what is near is searched, to keep the time linear."""
        limit = len(self.text) if self._misses < _MOST_MISSES else self._end + len(record.text) + _NEARBY
        at = self.text.find(record.text, self._end, limit)
        if at < 0:
            self._misses += 1
            return False
        self.found.append((at, record))
        self._end = at + len(record.text)
        return True


class Reader:
    """Reads the texts of one run. `arrays` are those that its lines name by number."""

    def __init__(self, criteria: Criteria, objects: Any) -> None:
        self._criteria = criteria
        self._objects = objects
        self.arrays: list[Values] = []

    def lines(self, stream: Stream, *, is_printed: bool = True) -> Iterator[Line]:
        """`--match` and `--metric` speak only of what `is_printed`."""
        criteria = self._criteria if is_printed else Criteria(ignore=self._criteria.ignore)
        text = _without_the_middle("".join(self._blocks(stream, criteria)))
        text, number = _BRACKETS.sub(self._array_in_text, patterns.without_separators(text)), 1
        for line in text.split("\n"):
            record, spanned = None, line.count(_SPANNED)
            if _SOURCE in line:
                *kept, index, rest = _RECORD_NUMBER.split(line) if _RECORD_NUMBER.search(line) else ("-1", line)
                record = stream.found[int(index)][1] if 0 <= int(index) < len(stream.found) else None
                line = "".join(kept[::2]) + rest
            line = patterns.visible_lines(line.replace(_SPANNED, ""))[0] if spanned or "\r" in line else line
            yield from (Line(number, part, record) for part in line.split(BREAK) if part.strip())
            number += 1 + spanned

    def lines_of(self, record: Printed) -> Iterator[Line]:
        """For a record that is in no output."""
        text = record.text or " "
        found = self.lines(Stream(text, [(0, record._replace(text=text))]))
        return (line._replace(number=record.line) for line in found)

    def _blocks(self, stream: Stream, criteria: Criteria) -> Iterator[str]:
        """Whole lines at a time. Where the user's patterns change the text, that text stands, and not the objects."""
        has_patterns = criteria.ignore or criteria.match is not None or criteria.metric_pattern
        raw, spelt, end, last = "", "", 0, ""
        for index, (at, record) in [*enumerate(stream.found), (-1, (len(stream.text), None))]:
            foreign = stream.text[end:at]
            head, newline, tail = foreign.partition("\n") if raw else ("", "", foreign)
            raw, spelt = raw + head + newline, spelt + head + newline
            if raw.endswith("\n") or record is None:
                selected = _selected(raw, criteria) if has_patterns else raw
                yield patterns.plain(spelt if selected == raw else _marked(selected, last))
                raw = spelt = ""
            whole, newline, begun = tail.rpartition("\n") if record else (tail, "", "")
            if whole or newline:
                yield patterns.plain(_selected(whole + newline, criteria) if has_patterns else whole + newline)
            if record:
                last, end = f"{_SOURCE}{index}{_SOURCE}", at + len(record.text)
                raw, spelt = raw + begun + record.text, spelt + begun + _marked(self._spelling(record), last)

    def _spelling(self, record: Printed) -> str:
        """It has as many newlines as the text, or marks for them, so that later lines keep their numbers."""
        if record.spelling is None:
            return record.text
        first = len(self.arrays)
        self.arrays += [Values(numbers.stored(each, self._objects), each.dtype) for each in record.arrays]
        spelling = _ARRAY.sub(lambda found: f"{ARRAY}{first + int(found[1])}{ARRAY}", record.spelling)
        body = spelling.removesuffix("\n")
        return body + _SPANNED * (record.text.count("\n") - spelling.count("\n")) + spelling[len(body) :]

    def _array_in_text(self, found: re.Match[str]) -> str:
        """Its numbers share a scale, and where its lines are wrapped does not matter."""
        text, words = found[0], _NUMBERS.findall(found[0].replace("...", " "))
        if len(words) < 2:
            return text
        rows = len(re.findall(r"\[[^\[\]]*\]", text))
        shape = (rows, len(words) // rows) if text.count("[") > 1 and not len(words) % rows else (len(words),)
        self.arrays.append(Values(floats(words).reshape(shape), "float", words, is_cut="..." in text))
        return f"{ARRAY}{len(self.arrays) - 1}{ARRAY}" + _SPANNED * text.count("\n")


def _marked(text: str, mark: str) -> str:
    """The mark ends the first line, or an array that runs over several would be broken up."""
    if not mark or "[" not in text:
        return "\n".join(line and line + mark for line in text.split("\n"))
    inside = {at for found in _BRACKETS.finditer(text) if "\n" in found[0] for at in range(*found.span())}
    return re.sub(r"(?<=[^\n])(?=\n|\Z)", lambda found: "" if found.start() in inside else mark, text)


def _selected(text: str, criteria: Criteria) -> str:
    """Applies `--metric`, `--ignore` and `--match`. Dropped lines stay as blanks, so that line numbers hold."""
    plain = patterns.plain(text)
    kept = criteria.metric_pattern.sub(_without_first_group, plain) if criteria.metric_pattern else plain
    kept = "\n".join(_select(line, criteria) for line in patterns.visible_lines(kept))
    return text if kept == plain else kept


def _without_first_group(match: re.Match[str]) -> str:
    start, end = match.span(1)
    return match[0] if start < 0 else f"{match.string[match.start() : start]} 0 {match.string[end : match.end()]}"


def _select(line: str, criteria: Criteria) -> str:
    """A pattern acts on its groups if it has any, else on the line."""
    for pattern in criteria.ignore:
        for match in reversed(list(re.finditer(pattern, line))):
            if not match.re.groups:
                return ""
            for start, end in sorted({match.span(group + 1) for group in range(match.re.groups)}, reverse=True):
                line = f"{line[:start]} {line[end:]}" if start >= 0 else line
    if criteria.match is None:
        return line
    matches = list(re.finditer(criteria.match, line))
    if matches and not matches[0].re.groups:
        return line
    return " ".join(group for match in matches for group in match.groups() if group)


def _without_the_middle(text: str) -> str:
    """It was cut by bytes. Cut by lines, two runs whose numbers differ in width are cut at the same place."""
    head, gap, tail = text.partition(GAP)
    if not gap:
        return text
    first, last = head.split("\n")[:-1], tail.split("\n")[1:]
    keep = min(_LINES_KEPT_WHEN_TRUNCATED, 10 ** (len(str(min(len(first), len(last)))) - 1))
    return "\n".join([*first[:keep], *last[-keep:]]) if first and last else ""
