"""Compares two rows of the evidence table, column by column, each by its own scale.

It knows nothing of other runs. What repeats have shown to be noise is taken off afterwards, by `noise`.
"""

import functools
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from bisect_env.compare import arrays, cells, text, versions
from bisect_env.compare.columns import NAMED_BY, Column, Heading, Row
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.numbers import array
from bisect_env.compare.step import Step, rows_of
from bisect_env.model.finding import Difference
from bisect_env.model.run import Run

_LONGEST_SHOWN = 160


@dataclass(frozen=True)
class Delta:
    heading: Heading
    step: Step

    @functools.cached_property
    def difference(self) -> Difference:
        heading = self.heading
        return replace(self.step.difference, output=heading.output, name=heading.name, column=heading.key)

    @property
    def is_a_variation(self) -> bool:
        """Noise or another random draw could make it. They make no NaN, and no other shape."""
        found = self.step.difference
        is_possible = found.kind in ("numbers", "text") or self.step.is_a_count or self.heading.look == "incidental"
        return is_possible and found.exceeds() and self.step.is_rounding != "yes"

    @property
    def may_be_a_result(self) -> bool:
        """For a quick look, before any repeat has shown what is noise."""
        return self.step.difference.exceeds() and self.step.is_rounding == "no" and self.heading.look != "incidental"

    def follows_from(self, columns: Container[str]) -> bool:
        return self.heading.key in columns and (self.is_a_variation or not self.step.difference.exceeds())


@dataclass(frozen=True)
class RunRow:
    run: Run
    row: Row


def between(expected: RunRow, actual: RunRow, criteria: Criteria, read: Read) -> Iterator[Delta]:
    """One for each column that is not identical, in the order of the run."""
    left, right = _paired(expected, actual)
    for key, column in (left | right).items():
        heading = replace(column.heading, key=key)
        if key in left and key in right:
            step = _compare(left[key], right[key], expected, actual, criteria, read)
        elif column.output and not (actual if key in left else expected).run.is_cut_short:
            verb = "written" if column.output.file else "returned"
            before, after = (verb if key in side else f"not {verb}" for side in (left, right))
            step = Step(Difference("", "missing", before, after))
        else:  # the wording tells of a number that is gone
            continue
        if step:
            yield Delta(heading, step)
    yield from _other_lines(expected, actual, left.keys() ^ right.keys())


def _paired(expected: RunRow, actual: RunRow) -> tuple[dict[str, Column], dict[str, Column]]:
    """A file whose name holds the version of a package is the same file in every run."""

    def renamed(side: RunRow, other: RunRow) -> dict[str, Column]:
        columns, files = side.row.columns, {each.name for each in side.run.outputs if each.file}
        names = {name: versions.hidden_in(name, side.run) for name in files - other.row.columns.keys()}
        outputs = ((key, each.heading.output, each) for key, each in columns.items())
        return {names.get(output, output) + key.removeprefix(output): each for key, output, each in outputs}

    left, right = renamed(expected, actual), renamed(actual, expected)
    return left, _with_keys_of(left, right)


def _with_keys_of(left: dict[str, Column], right: dict[str, Column]) -> dict[str, Column]:
    """A bare number is known by the code that prints it, and two runs may print it from different branches."""
    spare: dict[str, list[str]] = {}
    for key in (key for key in reversed(left) if key not in right):
        spare.setdefault(key.partition(NAMED_BY)[0], []).append(key)
    return {
        key if key in left or not (alike := spare.get(key.partition(NAMED_BY)[0])) else alike.pop(): column
        for key, column in right.items()
    }


def _compare(
    left: Column, right: Column, expected: RunRow, actual: RunRow, criteria: Criteria, read: Read
) -> Step | None:
    heading = left.heading
    if left.output and right.output:
        values = array(expected.run, left.output, read), array(actual.run, right.output, read)
        return arrays.compare_outputs(left.output, right.output, *values, criteria)
    short, long = sorted([(len(left.cells), expected), (len(right.cells), actual)], key=lambda each: each[0])
    is_a_prefix = short[0] == long[0] or short[1].run.is_cut_short
    if heading.form == "wording":
        step = _compare_wording(left, right, short[0] if is_a_prefix else long[0])
        return step if step is None or is_a_prefix else _as_reworded(step, heading, expected, actual)
    if not is_a_prefix:
        return None if heading.is_optional else cells.other_count(left, right)
    return cells.compare(left, right, expected.row, actual.row, criteria)


def _compare_wording(left: Column, right: Column, count: int) -> Step | None:
    if left.cells[:count] == right.cells[:count]:
        return None
    differing = np.array([one != other for one, other in zip_longest(left.cells[:count], right.cells[:count])])
    first = int(differing.argmax())
    return Step(_lines_at(left, first, right, first), rows_of(differing))


def _other_lines(expected: RunRow, actual: RunRow, missing: Container[str]) -> Iterator[Delta]:
    """Lines whose first word only one of the runs has, or else lines that have changed places."""
    orders = [
        {versions.hidden_in(name, each.run): order for name, order in each.row.order.items()}
        for each in (expected, actual)
    ]
    for name, order in (orders[0] | orders[1]).items():
        left, right = (each.get(name, Column(order.heading)) for each in orders)
        words = [[cell.rpartition(": ")[2] for cell in each.cells] for each in (left, right)]
        if words[0] == words[1] or name in missing:
            continue
        common = set(words[0]) & set(words[1])
        gone, new = (
            next((at for at, word in enumerate(own) if word not in common), None)
            if not other.run.is_cut_short
            else None
            for own, other in zip(words, (actual, expected), strict=True)
        )
        if gone is None and new is None and sorted(words[0]) == sorted(words[1]):
            gone = new = _first_difference(words[0], words[1])
        if gone is not None or new is not None:
            if len(words[0]) == len(words[1]) and None in (gone, new):  # a line was reworded where it stands
                gone = new = new if gone is None else gone
            yield Delta(order.heading, Step(_lines_at(left, gone, right, new)))


def _as_reworded(step: Step, heading: Heading, expected: RunRow, actual: RunRow) -> Step:
    """Where one run has fewer lines of a kind but as many in all, the line is shown with what took its place."""
    left, right = (each.row.order.get(heading.output) for each in (expected, actual))
    if left and right and len(left.cells) == len(right.cells):
        for at, pair in enumerate(zip(left.cells, right.cells, strict=True)):
            if pair.count(heading.key) == 1:
                return replace(step, difference=_lines_at(left, at, right, at))
    return step


def _lines_at(left: Column, one: int | None, right: Column, other: int | None) -> Difference:
    sides = [
        (_readable(column.shown[at]), column.lines[at]) if at is not None and at < len(column.lines) else ("", 0)
        for column, at in ((left, one), (right, other))
    ]
    texts, line = [each for each, _ in sides], sides[1][1] or sides[0][1]
    before, after = _around_the_change(texts)
    return Difference("", "text", before, after, line=line)


def _first_difference(one: Sequence[str], other: Sequence[str]) -> int:
    return next((at for at, pair in enumerate(zip_longest(one, other)) if pair[0] != pair[1]), 0)


def _readable(line: str) -> str:
    return re.sub(f"[{text.EXACT}{text.UNREAD}]", "", re.sub(rf"{text.ARRAY}\d+{text.ARRAY}", "[...]", line))


def _around_the_change(texts: Sequence[str]) -> list[str]:
    is_long = max(map(len, texts)) > _LONGEST_SHOWN
    start = max(0, _first_difference(texts[0], texts[1]) - _LONGEST_SHOWN // 2) if is_long else 0
    return [each[start : start + _LONGEST_SHOWN] for each in texts]
