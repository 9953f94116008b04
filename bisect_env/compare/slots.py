"""Splits a line into its wording and its slots: the numbers, arrays, times and hashes that stand between the words.

Lines that differ only in their digits are split alike, and a log has few others. So a split is made once and cached,
which keeps the time linear in the length of the log.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from bisect_env.compare import looks, patterns, text
from bisect_env.compare.looks import Look

_SLOT = re.compile(
    rf"(?P<incidental>{patterns.INCIDENTAL})"
    rf"|(?P<other>{text.ARRAY}\d+{text.ARRAY}"
    r"|\((?:'?\w+'?[=:] ?)?'?\d+'?(?:, ?(?:\w+=)?'?\w+'?)++\)"  # a shape, or a version as a tuple
    r"|\d+\.\d+(?:\.\d+|[.-]?(?:a|b|rc|post|dev)\d+)++(?:\+[\w.]*\w)?|\d+\.\d+\+[a-z][\w.]*"  # a version
    r"|(?=\d+[a-df])[0-9a-f]{6,}\b|(?=[0-9a-f]{12})(?=\d+e\d*[a-f])[0-9a-f]+\b"  # a hash
    rf"|(?!(?<=[^\W\d])[-+]){text.NUMBER})"
    r"|(?P<name>[^\W\d](?:(?!(?<!\d)\d+\.\d)\w)*)"
)
_MADE_UP_NAME = re.compile(r"\d{4}|\d[^\W\d]+\d+[^\W\d]+\d|^(?=.{6})(?:[a-f]*\d){2}[0-9a-f]*$")
"""Such as a hash or an id. `f1`, `top5` and `conv2d_1` are words."""
_WORD = re.compile(r"[^\W\d][\w./@-]*+")
_STATISTIC = re.compile(r"(?i)mean|avg|average|median|std|sd|min|max|best|total|p\d\d")
_RULE = re.compile(r"([^\w\s])\1{3,}")
_SPACED_PUNCTUATION = re.compile(r"\s+[,.;:!?%)'\"]")
_IMAGINARY_UNIT = re.compile(r"^j\s+")
_ZEROS = str.maketrans("123456789", "0" * 9)
_LONGEST_CACHED = 400
_MOST_PLACES = 32
"""Further slots of a line, as those of a list of words and numbers, share one column for each label."""
_LONGEST_NAME = 60
WORD_SLOT = "\0"


class Slot(NamedTuple):
    key: str
    """The same in every run, and for each line of a log."""
    name: str
    """The words before it. Empty if the line has none."""
    look: Look
    has_neighbours: bool
    """It stands in a row of numbers with no words between."""


class Layout(NamedTuple):
    wording: str
    """With WORD_SLOT for each slot, and without the padding that follows from the widths of numbers."""
    first_word: str
    slots: tuple[Slot, ...]


def split(line: str) -> tuple[Layout, list[str]]:
    """Returns the line's layout, and the text that stands in each of its slots."""
    is_long = len(line) > _LONGEST_CACHED
    cuts, incidental = _cuts(line) if is_long else _cached_cuts(line.translate(_ZEROS))
    pieces = [line[cut] for cut in cuts]
    return (_layout if is_long else _cached_layout)(tuple(pieces[::2]), incidental), pieces[1::2]


def _cuts(line: str) -> tuple[Sequence[slice], tuple[bool, ...]]:
    """The line in pieces, of which every second is a slot; and whether each slot has an incidental form."""
    found = [each for each in _SLOT.finditer(line) if each.lastgroup != "name" or _MADE_UP_NAME.search(each[0])]
    ends = [0, *(end for each in found for end in each.span()), len(line)]
    return [slice(*pair) for pair in pairwise(ends)], tuple(each.lastgroup == "incidental" for each in found)


def _layout(between: tuple[str, ...], incidental: tuple[bool, ...]) -> Layout:
    wording = _RULE.sub(r"\1\1\1", WORD_SLOT.join(_without_padding(between)))
    words = [_WORD.findall(piece) for piece in between]
    first_word = next((some[0] for some in words if some), "")
    slots: list[Slot] = []
    name, look = "", looks.of("")
    for at, is_incidental in enumerate(incidental):
        name = _name(between[at]) if words[at] else name
        own = looks.of(between[at], between[at + 1])
        # In "time: mean 1.2 std 0.1" both are times, but in "loss 0.5 in 0.12" only the first is a loss.
        look = look if own == "unknown" and all(map(_STATISTIC.fullmatch, words[at])) else own
        has_neighbours = (at > 0 and not words[at]) or (at + 1 < len(incidental) and not words[at + 1])
        key = " ".join([first_word, *words[at][-2:], str(min(at, _MOST_PLACES))])
        slots.append(Slot(key, name, "incidental" if is_incidental else look, has_neighbours))
    return Layout(wording, first_word, tuple(slots))


def _without_padding(between: Sequence[str]) -> list[str]:
    """Outside an array, a number is not padded before punctuation: `4 %` for `4%` is another text."""
    if any("[" in piece or "]" in piece for piece in between):
        return [" ".join(_IMAGINARY_UNIT.sub("j", piece).split()) for piece in between]
    spaced = (at and _SPACED_PUNCTUATION.match(piece) for at, piece in enumerate(between))
    return [" " * bool(keeps) + " ".join(piece.split()) for keeps, piece in zip(spaced, between, strict=True)]


def _name(label: str) -> str:
    """`, 'val auc': ` gives `val auc`."""
    last = [part for part in re.split(r"[,;|{]", label) if _WORD.search(part)][-1]
    return " ".join(re.sub(r"['\"]|^[\W_]+|[\s:=(\[-]+$", "", last).split())[-_LONGEST_NAME:]


_cached_cuts = lru_cache(maxsize=4096)(_cuts)
_cached_layout = lru_cache(maxsize=4096)(_layout)
