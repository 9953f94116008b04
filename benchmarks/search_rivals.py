"""The searches that the simulation compares. Each runs a world and says how it did."""

from typing import Literal

import numpy as np
from search_worlds import BUILD_COST, Gap, World

from bisect_env.search import Conclusion, Edge, Goal, History, Seen, conclude, plan

Verdict = Literal["right", "wrong", "missed", "inconclusive"]
"""Missed: all that was said is true of some change, but a change went unreported."""


def stated(world: World) -> tuple[int | None, int | None]:
    """The versions that the user calls good and bad."""
    if world.scenario.labels == "ends":
        return (world.size - 1, 0) if world.scenario.shape == "fix" else (0, world.size - 1)
    return None, world.chance.choice(world.faulty) if world.scenario.labels == "bad" else None


def ours(world: World) -> Conclusion:
    scenario = world.scenario
    goal = Goal(*stated(world), confidence=scenario.confidence, min_rate=scenario.min_rate, build_cost=BUILD_COST)
    runs: dict[int, list[Seen]] = {}
    history = History(world.size, runs)
    while wanted := plan(history, goal):
        if seen := world.run(wanted[0]):
            runs.setdefault(wanted[0], []).append(seen)
        else:
            history = History(world.size, runs, history.untestable | {wanted[0]})
    return conclude(history, goal)


def judge(world: World, conclusion: Conclusion) -> Verdict:
    """A false `none` or `everywhere` is wrong, as is an edge in the wrong place or with the wrong bad side."""
    if conclusion.outcome == "inconclusive":
        return "inconclusive"
    if conclusion.outcome != "found":
        return "right" if conclusion.outcome == "everywhere" and not world.gaps() else "wrong"
    if not all(is_true(world, edge) for edge in conclusion.edges):
        return "wrong"
    return "right" if len(conclusion.edges) == len(world.gaps()) else "missed"


def is_true(world: World, edge: Edge) -> bool:
    gap = edge.before, edge.after
    return gap in world.gaps() and edge.bad_side in (None, world.fault_edges().get(gap, edge.bad_side))


def plain_bisection(world: World) -> Verdict:
    """One run of each end and each midpoint; untestable versions are skipped."""
    candidates = list(range(world.size))
    world.run(candidates[0])
    world.run(candidates[-1])
    while len(candidates) > 2:
        middle = len(candidates) // 2
        seen = world.run(candidates[middle])
        if seen is None:
            del candidates[middle]
        else:
            candidates = candidates[: middle + 1] if seen.group else candidates[middle:]
    return _judge_gap(world, (candidates[0], candidates[1]))


def bayesect(world: World, most_runs: int = 5000) -> Verdict:
    """The loop of `git bayesect run` around the installed package's own bisector. It counts from the newest version."""
    from git_bayesect import Bisector  # type: ignore[import-untyped]

    testable = [position for position in reversed(range(world.size)) if position not in world.untestable]
    bisector = Bisector(np.ones(len(testable)))
    while bisector.distribution.max() < world.scenario.confidence:
        if world.runs >= most_runs:
            return "inconclusive"
        index = bisector.select()
        seen = world.run(testable[index])
        bisector.record(index, bool(seen and seen.group))
    return _judge_gap(world, world.gap_at(testable[int(bisector.distribution.argmax())]))


def _judge_gap(world: World, gap: Gap) -> Verdict:
    return "right" if gap in world.gaps() else "wrong"
