"""The edges of a fault that strikes in some runs only, and when they are known well enough."""

import math
from itertools import pairwise

from bisect_env.search import gaps, information
from bisect_env.search.history import Count, Edge
from bisect_env.search.posterior import Posterior
from bisect_env.search.summary import Summary

UNDECIDED = 0.1
"""A search goes on while any tested version is on the other side with at least this chance."""
CONTRAST = 4
"""How many times more often than the background a fault must strike for its edge to be believed."""


def has_reached_run_limit(summary: Summary) -> bool:
    """The limit that ends a search whatever the probe does: 812 runs for 8 versions, at the default goal."""
    runs = sum(count.runs for count in summary.counts.values())
    return summary.flaky and runs >= max(summary.goal.clean_runs(), 10) * (50 + len(summary.counts))


class FlakyFault:
    """What is known of the flaky fault in a summary that has one."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._posterior = Posterior(summary.history.size, summary.counts, _labels(summary))
        self._faulty = self._posterior.faulty
        self._allowed_error = (1 - summary.goal.confidence) / 2
        self.edges = self._edges()
        """Each between the nearest versions whose side is sure, so an unfinished edge is wide and not wrong."""

    def next_runs(self, width: int) -> list[int]:
        summary = self._summary
        needed = summary.goal.clean_runs()
        if not self.edges and max(self._faulty.values()) < UNDECIDED:
            return summary.short_of(4 * needed, [position for position in summary.counts if self._hit(position)])
        if not self._decided():
            return information.best_runs(summary.history, self._posterior, summary.goal.build_cost, width)
        return [position for edge in self.edges for position in self._unconfirmed(edge)]

    def yet_to_show(self) -> list[int]:
        """The versions that must still show the fault before it is said to be everywhere."""
        unseen = [position for position in self._faulty if self._is_faulty(position) and not self._hit(position)]
        return self._summary.short_of(3 * self._summary.goal.clean_runs(), unseen)

    @property
    def stands_out(self) -> bool:
        """False when the clean versions fail nearly as often as the faulty ones: the model is not calibrated there."""
        clean, faulty = (self._pooled(faulty=side) for side in (False, True))
        return faulty.hits * clean.runs >= CONTRAST * clean.hits * faulty.runs

    def _unconfirmed(self, edge: Edge) -> list[int]:
        """What an edge needs whatever the posterior says: a hit on one side, and `min_rate` excluded on the other."""
        if not self._hit(edge.bad):
            return [edge.bad]
        too_few = self._summary.short_of(self._summary.goal.clean_runs(), [edge.good])
        return too_few or self._runs_to_measure_background(edge.good)

    def _runs_to_measure_background(self, clean: int) -> list[int]:
        """Hits beside an edge pass for background only after the other clean versions have had as many runs."""
        counts = self._summary.counts
        others = [position for position in counts if position != clean and not self._is_faulty(position)]
        if not self._hit(clean) or any(map(self._hit, others)):
            return []
        return self._summary.short_of(math.ceil(counts[clean].runs / max(len(others), 1)), others)

    def _pooled(self, faulty: bool) -> Count:
        counts = [count for position, count in self._summary.counts.items() if self._is_faulty(position) == faulty]
        return Count(sum(count.hits for count in counts), sum(count.runs for count in counts))

    def _hit(self, position: int) -> bool:
        return self._summary.counts[position].hits > 0

    def _is_faulty(self, position: int) -> bool:
        return self._faulty[position] > 0.5

    def _error(self, position: int) -> float:
        return min(self._faulty[position], 1 - self._faulty[position])

    def _decided(self) -> bool:
        changes = sum(older != newer for older, newer in pairwise(map(self._is_faulty, self._faulty)))
        return changes == sum(map(self._sure, self.edges)) and max(map(self._error, self._faulty)) < UNDECIDED

    def _sure(self, edge: Edge) -> bool:
        narrow = len(edge.untestable) == edge.after - edge.before - 1
        return narrow and edge.confidence >= 1 - self._allowed_error

    def _edges(self) -> list[Edge]:
        outermost = self._summary.ends
        sure = [at for at in self._faulty if at in outermost or self._error(at) <= self._allowed_error]
        return [self._edge(*pair) for pair in pairwise(sure) if self._is_faulty(pair[0]) != self._is_faulty(pair[1])]

    def _edge(self, before: int, after: int) -> Edge:
        history, counts = self._summary.history, self._summary.counts
        return Edge(
            before,
            after,
            "after" if self._is_faulty(after) else "before",
            1 - self._error(before) - self._error(after),
            untestable=gaps.untestable_between(history, before, after),
            untested=gaps.untested_between(history, before, after),
            flaky=True,
            count_before=counts[before],
            count_after=counts[after],
        )


def _labels(summary: Summary) -> dict[int, bool]:
    """A bad end without hits may owe its label to some other change."""
    good, bad = summary.goal.good, summary.goal.bad
    labels = {} if good is None else {good: False}
    if bad is not None and bad in summary.counts and summary.counts[bad].hits:
        labels[bad] = True
    return labels
