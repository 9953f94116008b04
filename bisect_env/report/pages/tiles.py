"""Versions as tiles: a strip for one axis, a grid for several. Each status has a shape and a word."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from bisect_env.model.finding import Verdict
from bisect_env.pinning.timelines import RAN, Timeline
from bisect_env.report import phrases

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
    boundary: int | None = None
    """The number of the boundary that ends at this version."""


@dataclass(frozen=True)
class Grid:
    corner: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Tile | None]]]


def tile(timeline: Timeline, verdict: Verdict, boundary: int | None = None) -> Tile:
    groups = list(dict.fromkeys(each.group for each in timeline.verdicts if each.status == "tested"))
    letter = chr(ord("A") + groups.index(verdict.group) % 26) if verdict.status == "tested" else ""
    word = WORDS.get(verdict.status, f"result {letter}")
    runs = f", {verdict.runs} run{'s' * (verdict.runs > 1)}" if verdict.runs else ""
    title = f"{verdict.axis} {verdict.value}: {word}{runs}" + (f". {verdict.detail}" if verdict.detail else "")
    return Tile(verdict.value, verdict.status, word, title, letter, yanked=verdict.yanked, boundary=boundary)


def strip(timeline: Timeline, first_number: int = 1) -> list[Tile]:
    """A long stretch that has not run is one tile."""
    numbers = {boundary.after: number for number, boundary in enumerate(timeline.boundaries, first_number)}
    tiles = []
    for status, group in itertools.groupby(timeline.verdicts, lambda each: each.status):
        verdicts = list(group)
        if status in RAN or len(verdicts) < _FOLD_FROM:
            tiles += [tile(timeline, each, numbers.get(each.value)) for each in verdicts]
        else:
            label = phrases.span(verdicts).replace(" to ", "\nto ")
            title = f"{WORDS[status]}: {', '.join(each.value for each in verdicts)}"
            tiles.append(Tile(label, status, f"{len(verdicts)} {WORDS[status]}", title, count=len(verdicts)))
    return tiles


def grid(timelines: Sequence[Timeline]) -> Grid | None:
    """None unless the first axis was walked at several places of the others."""
    columns = [timeline for timeline in timelines if timeline.axis == timelines[0].axis]
    if len(columns) < 2:
        return None
    values = dict.fromkeys(verdict.value for timeline in columns for verdict in timeline.verdicts)
    rows = [
        (value, [tile(each, each.verdict(value)) if value in each.position else None for each in columns])
        for value in values
    ]
    names = [", ".join(f"{name} {value}" for name, value in each.held.items()) for each in columns]
    return Grid(columns[0].axis, names, rows)
