"""Compares one slot of a printed line between two runs, over all the lines that have it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bisect_env.compare import arrays, text
from bisect_env.compare.columns import Column, Row
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.numbers import Tolerance
from bisect_env.compare.step import Step, rows_of
from bisect_env.model.finding import Difference

_SHARE_IN_A_LOG = 0.1
_BESIDE_OTHERS = 1e-6
"""A number in a row with others may be what is left of numbers of their size."""
_LONGEST_SHOWN = 160


def compare(left: Column, right: Column, expected: Row, actual: Row, criteria: Criteria) -> Step | None:
    """The step of the line that is furthest out, with all the lines that are."""
    count = min(len(left.cells), len(right.cells))
    lefts, rights = left.cells[:count], right.cells[:count]
    if lefts == rights and not (expected.arrays and any(cell.startswith(text.ARRAY) for cell in lefts)):
        return None
    beyond, steps = np.zeros(count, bool), []
    is_numeric = [text.is_number(pair[0]) and text.is_number(pair[1]) for pair in zip(lefts, rights, strict=True)]
    if any(is_numeric):
        rows = np.flatnonzero(is_numeric)
        tolerance = Tolerance(atol=_BESIDE_OTHERS * min(left.beside, 1.0), share=_SHARE_IN_A_LOG)
        one, other = ([side[at] for at in rows.tolist()] for side in (lefts, rights))
        step, beyond[rows] = arrays.compare_words(
            left.heading.output, left.heading.name, one, other, criteria, tolerance
        )
        if step:
            steps.append(
                (int(rows[step.difference.index[0]]), replace(step, difference=replace(step.difference, index=())))
            )
    others = [at for at, numeric in enumerate(is_numeric) if not numeric]
    for at, each in _compare_others(left, right, others, expected, actual, criteria):
        beyond[at] = each.difference.exceeds()
        steps.append((at, each))
    if not steps:
        return None
    at, worst = max(steps, key=lambda pair: _gravity(pair[1]))
    return replace(worst, difference=replace(worst.difference, line=right.lines[at]), rows=rows_of(beyond))


def other_count(left: Column, right: Column) -> Step:
    counts = (f"{len(each.cells)} line{'s' * (len(each.cells) > 1)}" for each in (left, right))
    return Step(Difference("", "shape", next(counts), next(counts), line=right.lines[0]), is_a_count=True)


def _compare_others(
    left: Column, right: Column, rows: Sequence[int], expected: Row, actual: Row, criteria: Criteria
) -> Iterator[tuple[int, Step]]:
    """Arrays, each by its own scale, and words such as a hash or a time of day."""
    heading = left.heading
    for at in rows:
        cells = left.cells[at], right.cells[at]
        one, other = expected.array_in(cells[0]), actual.array_in(cells[1])
        if one and other:
            if step := arrays.compare_printed(heading.output, heading.name, one, other, criteria):
                yield at, step
        elif one or other or cells[0] != cells[1]:
            shown = [
                f"an array of shape {values.array.shape}" if values else cell.lstrip(text.EXACT)[:_LONGEST_SHOWN]
                for cell, values in zip(cells, (one, other), strict=True)
            ]
            yield at, Step(Difference("", "text", shown[0], shown[1]))


def _gravity(step: Step) -> tuple[object, ...]:
    found = step.difference
    is_real = found.exceeds() and step.is_rounding != "yes"
    return is_real, step.is_rounding == "no", found.kind in ("nan", "shape"), found.abs_error or 0.0
