"""Finds the one word of a printed text in which two runs differ, in a way that a few lines of repro.py can repeat."""

import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bisect_env.compare import tokens
from bisect_env.model.finding import Difference

WORD = r"\S*[/<]\S*|[-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?|[^\s\d,()\[\]=:;]+"
"""A path is one word, so that its length moves no other."""
Word = int | float | str | None
_LONGEST_LABEL = 40
_MOST_LINES = 50


@dataclass(frozen=True)
class Spot:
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
    return [kept for line in tokens.plain(text).split("\n") if (kept := line.rstrip("\r").rpartition("\r")[2].strip())]


def _typed(word: str) -> Word:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(word)
    return word


def spots(expected: str, actual: str, difference: Difference, versions: Collection[str]) -> Iterator[Spot]:
    """Where the texts differ as `difference` says, the likeliest first. `versions` are no result."""
    found = [
        spot
        for text, shown in ((expected, difference.expected), (actual, difference.actual))
        for spot in _on(text, shown)
    ]
    # Then every line that differs: a table's numbers may be spelled otherwise than the difference has them.
    changed = (pair for pair in zip(_lines(expected), _lines(actual), strict=False) if pair[0] != pair[1])
    found += [
        spot for line, _ in itertools.islice(changed, 0 if found else _MOST_LINES) for spot in _on(expected, line)
    ]
    pairs = {spot: (spot.read(expected), spot.read(actual)) for spot in found}
    named = _typed(difference.expected), _typed(difference.actual)
    differing = [
        spot for spot, pair in pairs.items() if repr(pair[0]) != repr(pair[1]) and not {*map(str, pair)} <= {*versions}
    ]
    yield from sorted(differing, key=lambda spot: (pairs[spot] != named, _is_local(pairs[spot]), None in pairs[spot]))


def _is_local(pair: Sequence[Word]) -> bool:
    """A path, or what was taken out as private, reads differently when it is run again."""
    return any(re.search(r"[/<~]|^(?:redacted|user|host)$", str(word)) for word in pair)


def _on(text: str, shown: str) -> Iterator[Spot]:
    """Every word of the lines that hold `shown`, but those that are times and addresses."""
    lines = _lines(text)
    pattern = re.compile(rf"(?<![\d.]){re.escape(shown)}" if isinstance(_typed(shown), float) else re.escape(shown))
    holding = [at for at, line in enumerate(lines) if shown and pattern.search(line)]
    holding = holding or [at for at, line in enumerate(lines) if shown and shown.split()[0] in line]
    for at in holding[:_MOST_LINES]:
        noise = [match.span() for each in tokens.NOISE.values() for match in each.finditer(lines[at])]
        words = list(re.finditer(WORD, lines[at]))
        kept = [
            column for column, word in enumerate(words) if not any(low <= word.start() < high for low, high in noise)
        ]
        if isinstance(_typed(shown), float) and len(kept) > _MOST_LINES:
            kept = [column for column in kept if words[column][0] == shown]
        own = re.split(r"[-+.]?\d|[/<~\[]|\b(?:nan|inf)\b", lines[at])[0][:_LONGEST_LABEL].rstrip()
        for label in dict.fromkeys([own, own.rpartition(" ")[0], ""]):
            line = sum(each.startswith(label) for each in lines[:at])
            yield from (Spot(label, line, column) for column in kept[:_MOST_LINES])
