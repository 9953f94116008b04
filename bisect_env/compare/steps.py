"""Finds where a noisy cost steps along the axis.

A version is judged by the median of its runs, and all its runs share the verdict, so noise never looks flaky.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

Costs = Mapping[int, Sequence[float]]
Pair = tuple[int, int]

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
    """1 or more, and larger for a dearer one. Neighbours with a step between them are on different levels."""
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
    cuts = _cuts(medians, rule)
    drifts = not cuts and times(max(medians.values()), rule.cheapest) >= ratio
    return Steps(
        _slow(_stretches(list(medians), cuts), medians, rule),
        frozenset(_wanted(costs, medians, cuts, rule)),
        (rule.cheapest, max(medians.values())) if drifts else None,
    )


def times(cost: float, against: float) -> float:
    return cost / against if against else math.inf if cost else 1.0


@dataclass(frozen=True)
class _Rule:
    ratio: float
    cheapest: float

    def is_clear(self, one: float, other: float) -> bool:
        return times(max(one, other), min(one, other)) >= math.pow(self.ratio, CLEAR_SHARE)

    def is_step(self, one: float, other: float) -> bool:
        """Good versions differ among themselves, so the dearest of them may be under the ratio from a bad one."""
        low, high = sorted((one, other))
        passes = times(low, self.cheapest) < self.ratio <= times(high, self.cheapest)
        return times(high, low) >= self.ratio or (passes and self.is_clear(low, high))


def _cuts(medians: Mapping[int, float], rule: _Rule) -> set[Pair]:
    steps = {pair for pair in pairwise(medians) if rule.is_step(*map(medians.__getitem__, pair))}
    order, cuts = list(medians), set(steps)
    for before, after in steps:
        rises = medians[after] > medians[before]
        onward = order[order.index(before) :] if rises else order[order.index(after) :: -1]
        cuts.update(_way_back(onward, medians, steps, rule))
    return cuts


def _way_back(onward: Sequence[int], medians: Mapping[int, float], steps: set[Pair], rule: _Rule) -> list[Pair]:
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


def _stretches(positions: Sequence[int], cuts: set[Pair]) -> list[list[int]]:
    stretches = [[positions[0]]]
    for pair in pairwise(positions):
        if pair in cuts:
            stretches.append([])
        stretches[-1].append(pair[1])
    return stretches


def _slow(stretches: Sequence[Sequence[int]], medians: Mapping[int, float], rule: _Rule) -> dict[int, Slow]:
    """The dear side of a step is slow, as is a stretch that is all clearly dearer than the cheapest other one."""
    usual = [median_low(medians[at] for at in stretch) for stretch in stretches]
    dear = {
        index + (medians[after[0]] > medians[before[-1]]) for index, (before, after) in enumerate(pairwise(stretches))
    }
    against = min(cost for index, cost in enumerate(usual) if index not in dear)
    least = [min(medians[at] for at in stretch) for stretch in stretches]
    slow = [
        index for index, cost in enumerate(least) if index in dear or (cost > against and rule.is_clear(cost, against))
    ]
    levels: dict[int, int] = {}
    level, level_cost = 0, 0.0
    for index in sorted(slow, key=usual.__getitem__):
        beside = levels.get(index - 1), levels.get(index + 1)
        if not level or level in beside or rule.is_clear(usual[index], level_cost):
            level, level_cost = level + 1, usual[index]
        levels[index] = level
    return {at: Slow(levels[index], medians[at], against) for index in slow for at in stretches[index]}


def _wanted(costs: Costs, medians: Mapping[int, float], cuts: set[Pair], rule: _Rule) -> Iterator[int]:
    unsettled = [at for at, runs in costs.items() if len(runs) < FEWEST_RUNS]
    yield from unsettled
    if unsettled:
        return
    for pair in pairwise(medians):
        cheap, dear = sorted(pair, key=medians.__getitem__)
        if _in_doubt(costs[cheap], costs[dear], rule, votes=VOTES_FOR_A_STEP if pair in cuts else VOTES):
            yield from (at for at in pair if len(costs[at]) < MOST_RUNS)
        elif pair in cuts and len(costs[dear]) < min(len(costs[cheap]), RUNS_AT_A_STEP):
            # The dear side keeps pace as the search confirms the other, so a busy minute cannot hit one side alone.
            yield dear


def _in_doubt(one: Sequence[float], other: Sequence[float], rule: _Rule, votes: int) -> bool:
    """Whether there is a step depends on which of the runs are believed."""
    return len({rule.is_step(left, right) for left in _plausible(one, votes) for right in _plausible(other, votes)}) > 1


def _plausible(runs: Sequence[float], votes: int) -> tuple[float, float]:
    """The range of the runs, less the outliers that so many runs can outvote."""
    ordered, outliers = sorted(runs), (len(runs) - 1) // votes
    return ordered[outliers], ordered[-1 - outliers]
