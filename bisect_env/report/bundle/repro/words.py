"""Finds the one word of a printed text in which two runs differ, in a way that a few lines of repro.py can repeat."""

import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bisect_env.compare import patterns
from bisect_env.model.finding import Difference

WORD = r"\S*[/<]\S*|[-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?|[^\s\d,()\[\]=:;]+"
"""A path is one word, so that its length moves no other."""
Word = int | float | str | None
_LONGEST_LABEL = 40
_MOST_LINES = 50


@dataclass(frozen=True)
class WordPlace:
    label: str
    """How its line starts."""
    line: int
    """Among the lines that start so."""
    column: int

    def read(self, text: str) -> Word:
        lines = [line for line in _lines(text) if line.startswith(self.label)]
        words = re.findall(WORD, lines[self.line]) if self.line < len(lines) else []
        return _typed(words[self.column]) if self.column < len(words) else None


@functools.lru_cache(maxsize=8)
def _lines(text: str) -> list[str]:
    return [line.strip() for line in patterns.visible_lines(patterns.plain(text)) if line.strip()]


def _typed(word: str) -> Word:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(word)
    return word


def differing(expected: str, actual: str, difference: Difference, versions: Collection[str]) -> Iterator[WordPlace]:
    """Where the texts differ as `difference` says, the likeliest first. A word among `versions` is skipped."""
    found = [*_places_near(expected, difference.expected), *_places_near(actual, difference.actual)]
    if not found:  # a table's numbers may be spelled otherwise than the difference has them
        changed = (one for one, other in zip(_lines(expected), _lines(actual), strict=False) if one != other)
        found = [place for line in itertools.islice(changed, _MOST_LINES) for place in _places_near(expected, line)]
    pairs = {place: (place.read(expected), place.read(actual)) for place in found}
    named = _typed(difference.expected), _typed(difference.actual)
    for place, pair in sorted(pairs.items(), key=lambda item: _doubts(item[1], named)):
        if repr(pair[0]) != repr(pair[1]) and not {*map(str, pair)} <= {*versions}:
            yield place


def _doubts(pair: Sequence[Word], named: Sequence[Word]) -> tuple[bool, bool, bool]:
    """The gravest first. A path, or what was taken out as private, reads differently when it is run again."""
    is_machine_specific = any(re.search(r"[/<~]|^(?:redacted|user|host)$", str(word)) for word in pair)
    return pair != named, is_machine_specific, None in pair


def _places_near(text: str, shown: str) -> Iterator[WordPlace]:
    """Every word of the lines that hold `shown`, but those that are times and addresses."""
    lines = _lines(text)
    pattern = re.compile(rf"(?<![\d.]){re.escape(shown)}" if isinstance(_typed(shown), float) else re.escape(shown))
    holding = [at for at, line in enumerate(lines) if shown and pattern.search(line)]
    holding = holding or [at for at, line in enumerate(lines) if shown and shown.split()[0] in line]
    for at in holding[:_MOST_LINES]:
        skipped = [match.span() for match in re.finditer(patterns.INCIDENTAL, lines[at])]
        words = list(re.finditer(WORD, lines[at]))
        kept = [
            column for column, word in enumerate(words) if not any(low <= word.start() < high for low, high in skipped)
        ]
        if isinstance(_typed(shown), float) and len(kept) > _MOST_LINES:
            kept = [column for column in kept if words[column][0] == shown]
        # The line is known by its start, up to the first number or path. Shorter labels are fallbacks.
        start = re.split(r"[-+.]?\d|[/<~\[]|\b(?:nan|inf)\b", lines[at])[0][:_LONGEST_LABEL].rstrip()
        for label in dict.fromkeys([start, start.rpartition(" ")[0], ""]):
            line = sum(each.startswith(label) for each in lines[:at])
            yield from (WordPlace(label, line, column) for column in kept[:_MOST_LINES])
