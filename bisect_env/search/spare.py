"""Work for workers that a plan leaves idle: a round takes as long to build one environment as to build many."""

from collections.abc import Sequence
from dataclasses import replace

from bisect_env.search import gaps
from bisect_env.search.history import Goal, History
from bisect_env.search.method import conclude

FEWEST_WORKERS = 8
"""Fewer are most likely one machine's, where builds share a disk and a network and so do hold each other up."""


def with_builds(history: History, goal: Goal, batch: Sequence[int], width: int) -> tuple[int, ...]:
    """`batch`, filled up to `width` with untried versions: within the edges that are known, or else anywhere."""
    begun = [position for position in batch if gaps.is_untried(history, position)]
    if width < FEWEST_WORKERS or not begun:
        return tuple(batch)
    rest = replace(history, untestable=history.untestable.union(begun))
    ranges = [(edge.before, edge.after) for edge in conclude(history, goal).edges] or [(-1, history.size)]
    stretches = [stretch for before, after in ranges for stretch in gaps.stretches(rest, before, after)]
    return (*batch, *gaps.cuts(stretches, width - len(batch)))
