"""Sort the runs into each version's usual result and the hits of a flaky fault."""

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter

from bisect_env.search.gaps import tested
from bisect_env.search.history import Count, Goal, History, Seen

Tallies = Mapping[int, Counter[Seen]]

SCATTER = Seen(group=-sys.maxsize)
"""Stands in for results that never repeat. It can be told from a steady crash, and from nothing else."""


@dataclass(frozen=True)
class Summary:
    """A history, counted up for the steps of the search."""

    history: History
    goal: Goal
    tallies: Tallies
    """How often each tested version gave each result, oldest version first."""
    usual: Mapping[int, Seen]
    """What a version gives when no flaky fault strikes. Missing where every run was a hit."""
    counts: Mapping[int, Count]
    """Runs with any symptom, pooled as hits of one fault. There are none until a version disagrees with itself."""

    @property
    def flaky(self) -> bool:
        return any(count.hits for count in self.counts.values())

    @property
    def ends(self) -> list[int]:
        """The outermost tested versions: the one on the side called bad first, else the newer."""
        positions = list(self.tallies)
        ends = list(dict.fromkeys(positions[-1:] + positions[:1]))
        return ends[::-1] if self.goal.bad_end_is_older else ends

    @property
    def anchors(self) -> list[int]:
        """Where a fault is looked for hardest: the version called bad, then the ends."""
        return [at for at in dict.fromkeys([self.goal.bad, *self.ends]) if at is not None and at in self.tallies]

    def stand_in(self, label: int | None) -> int | None:
        """The tested version that a label speaks for. An untestable end moves inward.

        Elsewhere nothing stands in for an untestable version, since either neighbour may lie across the change.
        """
        if label in self.tallies:
            return label
        if label == 0:
            return min(self.tallies, default=None)
        return max(self.tallies, default=None) if label == self.history.size - 1 else None

    def usual_runs(self, position: int) -> int:
        seen, tally = self.usual[position], self.tallies[position]
        return sum(times for other, times in tally.items() if not other.bad) if seen == SCATTER else tally[seen]

    def short_of(self, runs: int, positions: list[int]) -> list[int]:
        """Lists the positions that have run fewer than `runs` times, least run first."""
        behind = [position for position in positions if self.counts[position].runs < runs]
        return sorted(behind, key=lambda position: self.counts[position].runs)


def summarize(history: History, goal: Goal) -> Summary:
    tallies = _tally(history)
    faults = _faults(tallies, goal)
    usual: dict[int, Seen] = {}
    counts: dict[int, Count] = {}
    for position, tally in tallies.items():
        usual.update((position, seen) for seen in tally if seen not in faults)
        hits = sum(times for seen, times in tally.items() if seen.bad or seen in faults) if faults else 0
        counts[position] = Count(hits, tally.total())
    return Summary(history, goal, tallies, _with_scatter(usual, tallies) if faults else usual, counts)


def _faults(tallies: Tallies, goal: Goal) -> set[Seen]:
    """The results that count as hits: of those that one version gives, all but at most one."""
    mixed = [tally for tally in tallies.values() if len(tally) > 1]
    faults = {seen for tally in mixed for seen in tally}
    taken: set[int] = set()
    for seen in _best_first(_could_be_usual(mixed, tallies), tallies, goal):
        versions = {index for index, tally in enumerate(mixed) if seen in tally}
        if not versions & taken:
            taken |= versions
            faults.remove(seen)
    return faults


def _could_be_usual(mixed: list[Counter[Seen]], tallies: Tallies) -> set[Seen]:
    """Results that are no symptom in themselves, and that came twice, are known to be right or have no such rival."""
    totals: Counter[Seen] = Counter()
    for tally in tallies.values() if mixed else ():
        totals.update(tally)
    found: set[Seen] = set()
    for tally in mixed:
        sound = [seen for seen in tally if not seen.bad]
        found.update(seen for seen in sound if totals[seen] > 1 or seen.bad is False or len(sound) == 1)
    return found


def _best_first(results: set[Seen], tallies: Tallies, goal: Goal) -> list[Seen]:
    """Ranks the claims to be the usual result: known right, given by the good end, steady for longest, most common."""
    if len(results) < 2:
        return list(results)
    at_good_end = tallies.get(-1 if goal.good is None else goal.good, Counter())
    streaks = _longest_streaks(tallies)
    # Ties keep the order of first appearance, which does not depend on how groups are numbered.
    in_order = dict.fromkeys(seen for tally in tallies.values() for seen in tally if seen in results)

    def claim(seen: Seen) -> tuple[bool, int, int, int]:
        total = sum(tally[seen] for tally in tallies.values())
        return seen.bad is False, at_good_end[seen], streaks[seen], total

    return sorted(in_order, key=claim, reverse=True)


def _longest_streaks(tallies: Tallies) -> Counter[Seen]:
    """For each result, the most runs in a stretch of neighbouring versions that gave nothing else."""
    streaks: Counter[Seen] = Counter()
    for results, stretch in groupby(tallies.values(), key=list):
        if len(results) == 1:
            streaks[results[0]] = max(streaks[results[0]], sum(tally.total() for tally in stretch))
    return streaks


def _with_scatter(usual: dict[int, Seen], tallies: Tallies) -> dict[int, Seen]:
    """Add the versions that border on a steady crash, have no usual result and do not always crash."""
    scatter = {
        position: SCATTER
        for pair in pairwise(tallies)
        for position, neighbour in (pair, pair[::-1])
        if position not in usual
        and usual.get(neighbour, SCATTER).bad
        and not all(seen.bad for seen in tallies[position])
    }
    return dict(sorted((usual | scatter).items()))


def _tally(history: History) -> Tallies:
    """Count each version's results. A group known to be right in one run is right wherever nothing else is known."""
    plain = {position: Counter(map(attrgetter("group", "bad"), history.runs[position])) for position in tested(history)}
    right = {group for results in plain.values() for group, bad in results if bad is False}
    tallies: dict[int, Counter[Seen]] = {position: Counter() for position in plain}
    for position, results in plain.items():
        for (group, bad), times in results.items():
            tallies[position][Seen(group, False if bad is None and group in right else bad)] += times
    return tallies
