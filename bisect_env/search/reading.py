"""Sort the runs into each version's usual result and the hits of a flaky fault."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from bisect_env.search.gaps import tested
from bisect_env.search.history import Count, Goal, History, Seen

Tallies = Mapping[int, Counter[Seen]]


@dataclass(frozen=True)
class Reading:
    history: History
    goal: Goal
    tallies: Tallies
    """How often each tested version gave each result, oldest version first."""
    usual: Mapping[int, Seen]
    """What a version gives when no flaky fault strikes. Missing where every run was a hit."""
    counts: Mapping[int, Count]
    """Hits of the flaky fault. There are none until some version disagrees with itself."""

    @property
    def flaky(self) -> bool:
        return any(count.hits for count in self.counts.values())

    @property
    def ends(self) -> list[int]:
        """The outermost tested versions: the one on the side called bad first, else the newer."""
        positions = list(self.tallies)
        ends = list(dict.fromkeys(positions[-1:] + positions[:1]))
        return ends[::-1] if bad_end_is_older(self.goal) else ends

    def nearest(self, end: int) -> int:
        """The tested version that stands in for an end of the range."""
        return min(self.tallies) if end == 0 else max(self.tallies)

    def short_of(self, runs: int, positions: list[int]) -> list[int]:
        """Those of `positions` that have run fewer than `runs` times, least run first."""
        behind = [position for position in positions if self.counts[position].runs < runs]
        return sorted(behind, key=lambda position: self.counts[position].runs)


def bad_end_is_older(goal: Goal) -> bool:
    return goal.bad == 0 or (goal.bad is None and bool(goal.good))


def read(history: History, goal: Goal) -> Reading:
    tallies = _tally(history)
    faults = {seen for tally in tallies.values() if len(tally) > 1 for seen in tally}
    usual = {position: seen for position, tally in tallies.items() for seen in tally if seen not in faults}
    counts = {
        position: Count(sum(times for seen, times in tally.items() if seen in faults), tally.total())
        for position, tally in tallies.items()
    }
    return Reading(history, goal, tallies, usual, counts)


def _tally(history: History) -> Tallies:
    """Count each version's results. A group known to be right in one run is right wherever nothing else is known."""
    raw = {position: Counter(history.runs[position]) for position in tested(history)}
    right = {seen.group: seen for tally in raw.values() for seen in tally if seen.bad is False}
    for tally in raw.values():
        for seen in [seen for seen in tally if seen.bad is None and seen.group in right]:
            tally[right[seen.group]] += tally.pop(seen)
    return raw
