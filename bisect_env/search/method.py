"""The order of the search's steps, and its answer."""

from collections.abc import Iterator
from functools import cached_property

from bisect_env.search import flaky, gaps, premise, steady
from bisect_env.search.history import Conclusion, Doubt, Edge, Goal, History
from bisect_env.search.reading import bad_end_is_older, read

RERUN_SHARE = 0.08


def plan(history: History, goal: Goal, width: int = 1) -> tuple[int, ...]:
    """Up to `width` distinct positions to run once more each, most useful first; none once the search is finished."""
    return _Search(history, goal).next_runs(max(width, 1))


def conclude(history: History, goal: Goal) -> Conclusion:
    """What the history shows. An unfinished one gives the narrowest ranges known."""
    return _Search(history, goal).conclusion()


class _Search:
    def __init__(self, history: History, goal: Goal) -> None:
        self._reading = read(history, goal)

    @cached_property
    def _steady_edges(self) -> list[Edge]:
        return steady.edges(self._reading)

    @cached_property
    def _fault(self) -> flaky.Fault | None:
        return flaky.Fault(self._reading) if self._reading.flaky else None

    def next_runs(self, width: int) -> tuple[int, ...]:
        """What the first step that wants anything wants."""
        wanted = next(filter(None, self._groundwork(width)), [])
        if not wanted and not flaky.out_of_patience(self._reading):
            wanted = next(filter(None, self._narrowing(width)), [])
        return tuple(dict.fromkeys(wanted))[:width]

    def conclusion(self) -> Conclusion:
        edges = self._edges()
        if self.next_runs(1):
            return Conclusion("inconclusive", edges, Doubt.UNFINISHED)
        if premise.bad_end_looks_good(self._reading):
            return Conclusion("inconclusive", edges, Doubt.BAD_NOT_REPRODUCED)
        if self._fault and (any(self._narrowing(1)) or not self._fault.stands_out):
            return Conclusion("inconclusive", edges, Doubt.TOO_NOISY)
        return Conclusion("found", edges) if edges else premise.without_edges(self._reading)

    def _groundwork(self, width: int) -> Iterator[list[int]]:
        history, goal = self._reading.history, self._reading.goal
        ends = [0, history.size - 1] if bad_end_is_older(goal) else [history.size - 1, 0]
        yield [end for end in ends if history.size and gaps.is_untried(history, end)]
        yield steady.unrepeated(self._reading)
        yield gaps.cuts(gaps.beyond_the_ends(history), width)
        if goal.every:
            yield gaps.scan(history, width)

    def _narrowing(self, width: int) -> Iterator[list[int]]:
        reading = self._reading
        if premise.bad_end_looks_good(reading):
            yield premise.repeat_bad_end(reading)
            return
        if reading.flaky:
            yield premise.repeat_steady_ends(reading, premise.clean_runs(reading.goal))
            yield premise.repeat_obscured_ends(reading)
        yield steady.next_runs(reading, self._steady_edges, width)
        if self._fault:
            yield self._fault.next_runs(width)
        if not self._edges():
            yield from self._looking_everywhere(width)

    def _looking_everywhere(self, width: int) -> Iterator[list[int]]:
        """No change is known. Reruns of the ends take a small share of the cost until every version is built."""
        reading = self._reading
        needed = premise.clean_runs(reading.goal)
        if self._fault:
            yield self._fault.yet_to_show()
        affordable = int(RERUN_SHARE * reading.goal.build_cost * len(reading.tallies) / 2)
        yield premise.repeat_steady_ends(reading, min(affordable, needed)) + gaps.scan(reading.history, width)
        yield premise.repeat_bad_end(reading) + premise.repeat_steady_ends(reading, needed)
        yield premise.repeat_the_middle(reading)

    def _edges(self) -> tuple[Edge, ...]:
        """Where both kinds of edge fall together, a steady crash says most, then the flaky fault."""
        by_gap = {(edge.before, edge.after): edge for edge in self._steady_edges}
        for edge in self._fault.edges if self._fault else ():
            usual = self._reading.usual.get(edge.after if edge.bad_side == "after" else edge.before)
            if not (usual and usual.bad and (edge.before, edge.after) in by_gap):
                by_gap[edge.before, edge.after] = edge
        return tuple(edge for _, edge in sorted(by_gap.items()))
