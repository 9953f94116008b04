"""The edges of a fault that strikes in some runs only, and when they are known well enough."""

import math
from itertools import pairwise

from bisect_env.search import gaps, information, premise
from bisect_env.search.history import Count, Edge
from bisect_env.search.posterior import Posterior
from bisect_env.search.reading import Reading

UNDECIDED = 0.1
"""A search goes on while any tested version is on the other side with at least this chance."""
CONTRAST = 4
"""How many times more often than the background a fault must strike for its edge to be believed."""


def out_of_patience(reading: Reading) -> bool:
    """The limit that ends a search whatever the probe does: 812 runs for 8 versions, at the default goal."""
    runs = sum(count.runs for count in reading.counts.values())
    return reading.flaky and runs >= max(premise.clean_runs(reading.goal), 10) * (50 + len(reading.counts))


class Fault:
    """What is known of the flaky fault in a reading that has one."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._posterior = Posterior(reading.history.size, reading.counts, _labels(reading))
        self._faulty = self._posterior.faulty
        self._allowed_error = (1 - reading.goal.confidence) / 2
        self.edges = self._edges()
        """Each between the nearest versions whose side is sure, so an unfinished edge is wide and not wrong."""

    def next_runs(self, width: int) -> list[int]:
        reading = self._reading
        needed = premise.clean_runs(reading.goal)
        if not self.edges and max(self._faulty.values()) < UNDECIDED:
            return reading.short_of(4 * needed, [position for position in reading.counts if self._hit(position)])
        if not self._decided():
            return information.best_runs(reading.history, self._posterior, reading.goal.build_cost, width)
        return [position for edge in self.edges for position in self._unconfirmed(edge)]

    def yet_to_show(self) -> list[int]:
        """The versions that must still show the fault before it is said to be everywhere."""
        unseen = [position for position in self._faulty if self._unseen(position)]
        return self._reading.short_of(3 * premise.clean_runs(self._reading.goal), unseen)

    @property
    def stands_out(self) -> bool:
        """False when the clean versions fail nearly as often as the faulty ones: the model is not calibrated there."""
        clean, faulty = (self._pooled(faulty=side) for side in (False, True))
        return faulty.hits * clean.runs >= CONTRAST * clean.hits * faulty.runs

    def _unconfirmed(self, edge: Edge) -> list[int]:
        """What an edge needs whatever the posterior says: a hit on one side, and `min_rate` excluded on the other."""
        clean, faulty = (edge.before, edge.after) if edge.bad_side == "after" else (edge.after, edge.before)
        if not self._hit(faulty):
            return [faulty]
        return self._reading.short_of(premise.clean_runs(self._reading.goal), [clean]) or self._witnesses(clean)

    def _witnesses(self, clean: int) -> list[int]:
        """Hits beside an edge pass for background only after the other clean versions have had as many runs."""
        counts = self._reading.counts
        others = [position for position in counts if position != clean and not self._is_faulty(position)]
        if not self._hit(clean) or any(map(self._hit, others)):
            return []
        return self._reading.short_of(math.ceil(counts[clean].runs / max(len(others), 1)), others)

    def _pooled(self, faulty: bool) -> Count:
        counts = [count for position, count in self._reading.counts.items() if self._is_faulty(position) == faulty]
        return Count(sum(count.hits for count in counts), sum(count.runs for count in counts))

    def _hit(self, position: int) -> bool:
        return self._reading.counts[position].hits > 0

    def _is_faulty(self, position: int) -> bool:
        return self._faulty[position] > 0.5

    def _unseen(self, position: int) -> bool:
        return self._is_faulty(position) and not self._hit(position)

    def _error(self, position: int) -> float:
        return min(self._faulty[position], 1 - self._faulty[position])

    def _decided(self) -> bool:
        changes = sum(older != newer for older, newer in pairwise(map(self._is_faulty, self._faulty)))
        return changes == sum(map(self._sure, self.edges)) and max(map(self._error, self._faulty)) < UNDECIDED

    def _sure(self, edge: Edge) -> bool:
        narrow = len(edge.untestable) == edge.after - edge.before - 1
        return narrow and edge.confidence >= 1 - self._allowed_error

    def _edges(self) -> list[Edge]:
        ends = self._reading.ends
        sure = [
            position for position in self._faulty if position in ends or self._error(position) <= self._allowed_error
        ]
        return [self._edge(*pair) for pair in pairwise(sure) if self._is_faulty(pair[0]) != self._is_faulty(pair[1])]

    def _edge(self, before: int, after: int) -> Edge:
        history, counts = self._reading.history, self._reading.counts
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


def _labels(reading: Reading) -> dict[int, bool]:
    """A bad end without hits may owe its label to some other change."""
    good, bad = reading.goal.good, reading.goal.bad
    labels = {} if good is None else {good: False}
    if bad is not None and bad in reading.counts and reading.counts[bad].hits:
        labels[bad] = True
    return labels
