"""Finds the one word of a text in which two runs differ, in a way that a few lines of repro.py can repeat."""

import contextlib
import functools
import heapq
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from bisect_env.compare import patterns
from bisect_env.model.finding import Difference

WORD = r"\S*[/<]\S*|[-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?|[^\s\d,(){}\[\]=:;'\"]+"
"""A path is one word, so that its length moves no other."""
Word = int | float | str | None
Doubts = tuple[int, ...]
_LABEL = re.compile(r"\b[^\W\d]{2}[^\d\[]{0,38}(?<![\s+.-])")
_NOT_A_LABEL = re.compile(rf"{patterns.INCIDENTAL}|\S*[/<~]\S*|\[(?:redacted|user|host)\]|\*{(6,)}|\b(?:nan|inf)\b")
_OF_THIS_MACHINE = re.compile(r"[/<~]|\*{6}|\b(?:redacted|user|host)\b")
_NEAREST, _MOST_LINES, _MOST_WORDS, _LONGEST_SEARCHED = 3, 50, 20, 1000


@dataclass(frozen=True)
class WordPlace:
    label: str
    """What stands before it on its line."""
    line: int
    """Among the lines that hold the label."""
    column: int | None = None
    """Among the words after the label. None: all the rest of the line."""

    def read(self, text: str) -> Word:
        rests = [line.partition(self.label)[2] if self.label else line for line in _lines(text) if self._fits(line)]
        if self.line >= len(rests):
            return None
        if self.column is None:
            return rests[self.line].strip(" []")
        return next(map(_typed, re.findall(WORD, rests[self.line])[self.column :]), None)

    def _fits(self, line: str) -> bool:
        return self.label in line and bool(line.strip())


@functools.lru_cache(maxsize=8)
def _lines(text: str) -> list[str]:
    return patterns.visible_lines(patterns.plain(text))


def _typed(word: str) -> Word:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(word)
    return word


def near(expected: str, actual: str, difference: Difference) -> Iterator[WordPlace]:
    """The lines that hold what `difference` shows, the nearest to its own first, each under every label it has."""
    own = (difference.line or 1) - 1
    for lines, shown in ((_lines(actual), difference.actual), (_lines(expected), difference.expected)):
        holding = [at for at, line in enumerate(lines) if shown and shown in line]
        rows = heapq.nsmallest(_NEAREST if difference.line else _MOST_LINES, holding, key=lambda at: abs(at - own))
        for at in rows or [own] * (bool(shown) and own < len(lines)):
            labels = _LABEL.findall(_NOT_A_LABEL.sub("0", lines[at][:_LONGEST_SEARCHED]))
            for label in dict.fromkeys([*labels, *(each.split()[0] for each in labels), ""]):
                yield WordPlace(label, sum(map(WordPlace(label, 0)._fits, lines[:at])))


def differing(
    expected: str, actual: str, difference: Difference, lines: Iterable[WordPlace]
) -> Iterator[tuple[Doubts, WordPlace]]:
    """The words of `lines` that differ, each with the doubts that it is the one which `difference` speaks of."""
    for line in dict.fromkeys(lines):
        rests = [str(line.read(text) or "") for text in (expected, actual)]
        times = " ".join(re.findall(patterns.INCIDENTAL, "\n".join(rest[:_LONGEST_SEARCHED] for rest in rests)))
        pairs: list[tuple[int | None, tuple[str, ...]]] = [(None, tuple(rests))] * (not re.search(r"\d", str(rests)))
        pairs += enumerate(zip_longest(*(re.findall(WORD, rest) for rest in rests), fillvalue=""))
        found = ((_doubts(pair, difference, times, at), at) for at, pair in pairs if pair[0] != pair[1])
        for doubts, column in heapq.nsmallest(_MOST_WORDS, found, key=lambda each: each[0]):
            if not all(doubts[:2]):  # a time, and not the one that was named
                yield doubts, WordPlace(line.label, line.line, column)


def _doubts(pair: tuple[str, ...], difference: Difference, times: str, column: int | None) -> Doubts:
    """The gravest first. A time, a path or what was taken out as private reads differently when it is run again."""
    is_named = all(map(_is_the_same, pair, (difference.expected, difference.actual)))
    is_a_time = any(word and word in times for word in pair)
    is_local = any(map(_OF_THIS_MACHINE.search, pair))
    is_another_kind = (difference.kind == "text") == all(not isinstance(_typed(word), str) for word in pair)
    return not is_named, is_a_time, is_local, is_another_kind, not all(pair), column or 0


def _is_the_same(word: str, named: str) -> bool:
    """An array prints fewer digits than it holds."""
    one, other = _typed(word), _typed(named)
    if isinstance(one, float) and isinstance(other, float | int):
        return word == named or math.isclose(one, other, rel_tol=1e-6)
    return word == named.strip(" []")
