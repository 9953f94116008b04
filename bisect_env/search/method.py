"""The order of the search's steps, and its answer."""

from collections.abc import Iterator

from bisect_env.search import gaps, premise, steady
from bisect_env.search.history import Conclusion, Doubt, Goal, History
from bisect_env.search.reading import Reading, bad_end_is_older, read


def plan(history: History, goal: Goal, width: int = 1) -> tuple[int, ...]:
    """Up to `width` distinct positions to run once more each, most useful first; none once the search is finished."""
    width = max(width, 1)
    wanted = next(filter(None, _steps(read(history, goal), width)), [])
    return tuple(dict.fromkeys(wanted))[:width]


def conclude(history: History, goal: Goal) -> Conclusion:
    """What the history shows. An unfinished one gives the narrowest ranges known."""
    reading = read(history, goal)
    edges = tuple(steady.edges(reading))
    if any(_steps(reading, 1)):
        return Conclusion("inconclusive", edges, Doubt.UNFINISHED)
    if premise.bad_end_looks_good(reading):
        return Conclusion("inconclusive", edges, Doubt.BAD_NOT_REPRODUCED)
    if reading.flaky:
        return Conclusion("inconclusive", edges, Doubt.TOO_NOISY)
    return Conclusion("found", edges) if edges else premise.without_edges(reading)


def _steps(reading: Reading, width: int) -> Iterator[list[int]]:
    """What each step still wants run. A step is reached only when those before it want nothing."""
    history, goal = reading.history, reading.goal
    yield _untried_ends(history, goal)
    yield steady.unrepeated(reading)
    yield gaps.cuts(gaps.beyond_the_ends(history), width)
    if goal.every:
        yield gaps.scan(history, width)
    if premise.bad_end_looks_good(reading):
        yield premise.repeat_bad_end(reading)
        return
    if reading.flaky:
        return
    edges = steady.edges(reading)
    yield steady.next_runs(reading, edges, width)
    if not edges:
        yield gaps.scan(history, width)
        yield premise.repeat_bad_end(reading)
        yield premise.repeat_clean_ends(reading, premise.clean_runs(goal))


def _untried_ends(history: History, goal: Goal) -> list[int]:
    ends = [0, history.size - 1] if bad_end_is_older(goal) else [history.size - 1, 0]
    return [end for end in ends if history.size and gaps.is_untried(history, end)]
