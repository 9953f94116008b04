"""The evidence table: a row for each run, and a column for each thing that it showed.

A row can be large, so only a few are kept. What the judge asks for again after every step of a search, a row's outline
and how two rows differ, is small and is kept for good.
"""

import functools
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from bisect_env.compare import arrays, columns, deltas, numbers, text, versions
from bisect_env.compare.columns import Column, Heading, Row
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.deltas import Delta, RunRow
from bisect_env.compare.mode_text import ModeText
from bisect_env.compare.step import ALL_ROWS
from bisect_env.model.run import Output, Run

FAINT = 0.1
"""A share of the tolerance. Differences below it affect nothing, and only the largest of them is kept."""
_ROWS_KEPT = 3
_MOST_VERSIONS = 200


@dataclass(frozen=True)
class Facts:
    """What is remembered of one column in one run."""

    heading: Heading
    rows: int
    """A bit for each of its lines that holds a value of its own."""
    size: int
    not_finite: int
    words: tuple[str, ...] = ()
    """Its cells as versions would be written, if they could be such."""


@dataclass(frozen=True)
class Outline:
    columns: Mapping[str, Facts]
    unread: Sequence[str]
    tells_its_mode: bool


class Table:
    def __init__(self, criteria: Criteria, read: Read, hidden: ModeText | None = None) -> None:
        """With `hidden`, it is for comparing two modes, and lacks what each says about itself."""
        self._criteria, self._hidden = criteria, hidden
        self._read = functools.lru_cache(4)(read)  # one blob holds all of a run's outputs
        self._identities: dict[Hashable, int] = {}
        self._identified: dict[int, tuple[Run, int]] = {}
        self._rows: OrderedDict[int, Row] = OrderedDict()
        self._outlines: dict[int, Outline] = {}
        self._deltas: dict[tuple[int, int], list[Delta]] = {}
        self._from_reference: dict[int, list[Delta]] = {}

    def identity(self, run: Run) -> int:
        """Equal for runs that showed the very same."""
        if id(run) not in self._identified:  # the entry keeps the run alive, and so its id unique
            key = run.blobs, run.outputs, run.reference, run.is_cut_short, bool(run.sessions)
            self._identified[id(run)] = run, self._identities.setdefault(key, len(self._identities))
        return self._identified[id(run)][1]

    def outline(self, run: Run) -> Outline:
        if (key := self.identity(run)) not in self._outlines:
            row = self._row(run)
            facts = {name: self._facts(column, run, row) for name, column in row.columns.items()}
            self._outlines[key] = Outline(facts, row.unread, row.tells_its_mode)
        return self._outlines[key]

    def between(self, expected: Run, actual: Run) -> list[Delta]:
        key = self.identity(expected), self.identity(actual)
        if key[0] == key[1]:
            return []
        if key not in self._deltas:
            sides = RunRow(expected, self._row(expected)), RunRow(actual, self._row(actual))
            self._deltas[key] = _worth_keeping(deltas.between(*sides, self._criteria, self._read))
        return self._deltas[key]

    def from_reference(self, run: Run) -> list[Delta]:
        if (key := self.identity(run)) not in self._from_reference:
            returned = {output.name: output for output in run.outputs if output.name != self._criteria.metric}
            pairs = ((wanted, returned[wanted.name]) for wanted in run.reference if wanted.name in returned)
            self._from_reference[key] = _worth_keeping(each for pair in pairs for each in self._against(run, *pair))
        return self._from_reference[key]

    def _against(self, run: Run, wanted: Output, got: Output) -> Iterator[Delta]:
        if wanted.dtype == got.dtype == "text":
            alone = (
                Run(0, None, False, 0, 0, 0, "", "", run.arrays, outputs=(each,), sessions=(0,))
                for each in (wanted, got)
            )
            sides = [RunRow(each, columns.of(each, Criteria(), self._read)) for each in alone]
            yield from deltas.between(sides[0], sides[1], self._criteria, self._read)
            return
        values = [numbers.array(run, each, self._read) for each in (wanted, got)]
        if step := arrays.compare_outputs(wanted, got, values[0], values[1], self._criteria, same_dtype=False):
            yield Delta(Heading(wanted.name, wanted.name), step)

    def _row(self, run: Run) -> Row:
        if (key := self.identity(run)) not in self._rows:
            self._rows[key] = columns.of(run, self._criteria, self._read, self._hidden)
            if len(self._rows) > _ROWS_KEPT:
                self._rows.popitem(last=False)
        self._rows.move_to_end(key)
        return self._rows[key]

    def _facts(self, column: Column, run: Run, row: Row) -> Facts:
        values = []
        words: tuple[str, ...] = ()
        if column.output and column.output.dtype != "text":
            values = [numbers.array(run, column.output, self._read)]
        elif column.heading.form == "cells":
            printed = [each.array for each in map(row.array_in, column.cells) if each]
            values = [text.floats(filter(text.is_number, column.cells)), *printed]
            words = _as_versions(column.cells, row) if len(column.cells) <= _MOST_VERSIONS else ()
        size, not_finite = sum(each.size for each in values), sum(map(numbers.count_not_finite, values))
        rows = {"array": ALL_ROWS, "wording": column.sentences, "cells": (1 << len(column.cells)) - 1}
        is_text = column.output and column.output.dtype == "text"
        return Facts(column.heading, 0 if is_text else rows[column.heading.form], size, not_finite, words)


def _as_versions(cells: Sequence[str], row: Row) -> tuple[str, ...]:
    def spelt(cell: str) -> str:
        values = row.array_in(cell)
        is_short = values and values.words and len(values.words) <= 5
        return versions.as_version(cell, values.array.ravel().tolist() if values and is_short else ())

    return tuple(map(spelt, cells))


def _worth_keeping(found: Iterator[Delta]) -> list[Delta]:
    every = list(found)
    faint = (each for each in every if not each.step.difference.exceeds(FAINT))
    largest = max(faint, key=lambda each: each.step.difference.excess or 0.0, default=None)
    return [each for each in every if each is largest or each.step.difference.exceeds(FAINT)]
