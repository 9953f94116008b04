"""Finds where a noisy cost steps along the axis.

A version is judged by the median of its runs, and all its runs share the verdict, so noise never looks flaky.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

Costs = Mapping[int, Sequence[float]]
"""The cost of each run, by position on the axis."""
Pair = tuple[int, int]
"""Two neighbouring positions."""

FEWEST_RUNS = 3
RUNS_AT_A_STEP = 7
MOST_RUNS = 21
VOTES, VOTES_FOR_A_STEP = 3, 4
"""How many other runs it takes to overrule an outlier."""
CLEAR_SHARE = 0.7
"""The share of the ratio, on a log scale, that one step must cover when it takes the cost past the ratio."""


@dataclass(frozen=True)
class Slow:
    level: int
    """1 or more, and larger for a slower one. Neighbours with a step between them are on different levels."""
    cost: float
    against: float
    """The usual cost of the cheapest stretch of versions."""


@dataclass(frozen=True)
class Steps:
    slow: Mapping[int, Slow] = field(default_factory=dict)
    wanted: frozenset[int] = frozenset()
    drift: tuple[float, float] | None = None
    """The lowest and highest cost, where they are the ratio apart with no step anywhere."""


def find(costs: Costs, ratio: float) -> Steps:
    if not costs:
        return Steps()
    medians = {at: median_low(costs[at]) for at in sorted(costs)}
    rule = _Rule(ratio, min(medians.values()))
    boundaries = _boundaries(medians, rule)
    drifts = not boundaries and times(max(medians.values()), rule.cheapest) >= ratio
    return Steps(
        slow=_slow(_stretches(list(medians), boundaries), medians, rule),
        wanted=frozenset(_wanted(costs, medians, boundaries, rule)),
        drift=(rule.cheapest, max(medians.values())) if drifts else None,
    )


def times(cost: float, against: float) -> float:
    if against:
        return cost / against
    return math.inf if cost else 1.0


@dataclass(frozen=True)
class _Rule:
    ratio: float
    cheapest: float

    def clearly_differ(self, one: float, other: float) -> bool:
        return times(max(one, other), min(one, other)) >= math.pow(self.ratio, CLEAR_SHARE)

    def is_step(self, one: float, other: float) -> bool:
        """Good versions differ among themselves, so the slowest of them may be under the ratio from a bad one."""
        low, high = sorted((one, other))
        passes = times(low, self.cheapest) < self.ratio <= times(high, self.cheapest)
        return times(high, low) >= self.ratio or (passes and self.clearly_differ(low, high))


def _boundaries(medians: Mapping[int, float], rule: _Rule) -> set[Pair]:
    steps = {(one, other) for one, other in pairwise(medians) if rule.is_step(medians[one], medians[other])}
    order, boundaries = list(medians), set(steps)
    for before, after in steps:
        rises = medians[after] > medians[before]
        onward = order[order.index(before) :] if rises else order[order.index(after) :: -1]
        boundaries.update(_gradual_recovery(onward, medians, steps, rule))
    return boundaries


def _gradual_recovery(onward: Sequence[int], medians: Mapping[int, float], steps: set[Pair], rule: _Rule) -> list[Pair]:
    """`onward` starts with a step up. If the cost then slides back, the slow stretch ends at the steepest point."""
    drops: dict[Pair, float] = {}
    for near, far in pairwise(onward[1:]):
        pair = min(near, far), max(near, far)
        if pair in steps:
            break
        drops[pair] = times(medians[near], medians[far])
        if times(medians[far], medians[onward[0]]) < math.sqrt(rule.ratio):
            return [max(drops, key=drops.__getitem__)]
    return []


def _stretches(positions: Sequence[int], boundaries: set[Pair]) -> list[list[int]]:
    stretches = [[positions[0]]]
    for pair in pairwise(positions):
        if pair in boundaries:
            stretches.append([])
        stretches[-1].append(pair[1])
    return stretches


def _slow(stretches: Sequence[Sequence[int]], medians: Mapping[int, float], rule: _Rule) -> dict[int, Slow]:
    """A stretch is slow if it is the upper side of a step, or is all clearly slower than the cheapest other one."""
    usual = [median_low(medians[at] for at in stretch) for stretch in stretches]
    slow = set()
    for index, (before, after) in enumerate(pairwise(stretches)):
        slow.add(index + 1 if medians[after[0]] > medians[before[-1]] else index)
    against = min(cost for index, cost in enumerate(usual) if index not in slow)
    for index, stretch in enumerate(stretches):
        least = min(medians[at] for at in stretch)
        if least > against and rule.clearly_differ(least, against):
            slow.add(index)
    levels = _levels({index: usual[index] for index in sorted(slow)}, rule)
    return {at: Slow(level, medians[at], against) for index, level in levels.items() for at in stretches[index]}


def _levels(costs: Mapping[int, float], rule: _Rule) -> dict[int, int]:
    """Ranks stretches by cost. Those of like cost share a level, unless they are neighbours."""
    levels: dict[int, int] = {}
    level, level_cost = 0, 0.0
    for index in sorted(costs, key=costs.__getitem__):
        beside = levels.get(index - 1), levels.get(index + 1)
        if not level or level in beside or rule.clearly_differ(costs[index], level_cost):
            level, level_cost = level + 1, costs[index]
        levels[index] = level
    return levels


def _wanted(costs: Costs, medians: Mapping[int, float], boundaries: set[Pair], rule: _Rule) -> Iterator[int]:
    """The positions that need another run."""
    unsettled = [at for at, runs in costs.items() if len(runs) < FEWEST_RUNS]
    yield from unsettled
    if unsettled:
        return
    for pair in pairwise(medians):
        cheap, costly = sorted(pair, key=medians.__getitem__)
        if _in_doubt(costs[cheap], costs[costly], rule, votes=VOTES_FOR_A_STEP if pair in boundaries else VOTES):
            yield from (at for at in pair if len(costs[at]) < MOST_RUNS)
        elif pair in boundaries and len(costs[costly]) < min(len(costs[cheap]), RUNS_AT_A_STEP):
            # Run the slow side as often as the search runs the other, so that a busy minute cannot hit one alone.
            yield costly


def _in_doubt(one: Sequence[float], other: Sequence[float], rule: _Rule, votes: int) -> bool:
    """Whether there is a step depends on which of the runs are believed."""
    return len({rule.is_step(left, right) for left in _plausible(one, votes) for right in _plausible(other, votes)}) > 1


def _plausible(runs: Sequence[float], votes: int) -> tuple[float, float]:
    """The range of the runs, less the outliers that so many runs can outvote."""
    ordered, outliers = sorted(runs), (len(runs) - 1) // votes
    return ordered[outliers], ordered[-1 - outliers]
