"""Versions as tiles: a strip for one axis, a grid for several. Each status has a shape and a word."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from bisect_env.model.finding import Verdict
from bisect_env.report import phrases
from bisect_env.report.lines import RAN, Line

WORDS = {"untested": "not run", "untestable": "untestable", "excluded": "excluded", "good": "good", "bad": "bad"}
_FOLD_FROM = 3


@dataclass(frozen=True)
class Tile:
    label: str
    status: str
    word: str
    title: str
    letter: str = ""
    """Of a result that nothing says is right or wrong."""
    count: int = 1
    yanked: bool = False
    cut: int | None = None
    """The number of the boundary that ends at this version."""


@dataclass(frozen=True)
class Grid:
    corner: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Tile | None]]]


def tile(line: Line, verdict: Verdict, cut: int | None = None) -> Tile:
    groups = list(dict.fromkeys(each.group for each in line.verdicts if each.status == "tested"))
    letter = chr(ord("A") + groups.index(verdict.group) % 26) if verdict.status == "tested" else ""
    word = WORDS.get(verdict.status, f"result {letter}")
    runs = f", {verdict.runs} run{'s' * (verdict.runs > 1)}" if verdict.runs else ""
    title = f"{verdict.axis} {verdict.value}: {word}{runs}" + (f". {verdict.detail}" if verdict.detail else "")
    return Tile(verdict.value, verdict.status, word, title, letter, yanked=verdict.yanked, cut=cut)


def strip(line: Line, first_number: int = 1) -> list[Tile]:
    """A long stretch that has not run is one tile."""
    cuts = {boundary.after: number for number, boundary in enumerate(line.boundaries, first_number)}
    tiles = []
    for status, group in itertools.groupby(line.verdicts, lambda each: each.status):
        some = list(group)
        if status in RAN or len(some) < _FOLD_FROM:
            tiles += [tile(line, each, cuts.get(each.value)) for each in some]
        else:
            title = f"{WORDS[status]}: {', '.join(each.value for each in some)}"
            tiles.append(
                Tile(
                    phrases.span(some).replace(" to ", "\nto "),
                    status,
                    f"{len(some)} {WORDS[status]}",
                    title,
                    count=len(some),
                )
            )
    return tiles


def grid(lines: Sequence[Line]) -> Grid | None:
    """None unless the first axis was walked at several places of the others."""
    columns = [line for line in lines if line.axis == lines[0].axis]
    if len(columns) < 2:
        return None
    values = dict.fromkeys(verdict.value for line in columns for verdict in line.verdicts)
    rows = [
        (value, [tile(line, line.at(value)) if value in line.place else None for line in columns]) for value in values
    ]
    names = [", ".join(f"{name} {value}" for name, value in line.held.items()) for line in columns]
    return Grid(columns[0].axis, names, rows)
