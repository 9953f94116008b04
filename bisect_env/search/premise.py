"""What the user's labels claim, and what it takes to say that nothing changed."""

import math

from bisect_env.search.history import Conclusion, Doubt, Goal
from bisect_env.search.reading import Reading

MOST_RUNS_IN_THE_MIDDLE = 6


def clean_runs(goal: Goal, caution: float = 1) -> int:
    """How many clean runs exclude a fault at `min_rate`, with the allowed error divided by `caution`."""
    if goal.min_rate >= 1:
        return 1
    return max(1, math.ceil(math.log((1 - goal.confidence) / caution) / math.log(1 - goal.min_rate)))


def bad_end_looks_good(reading: Reading) -> bool:
    """Both labelled ends ran, and gave one and the same result, which is no symptom by itself."""
    good, bad = reading.goal.good, reading.goal.bad
    if good not in reading.tallies or bad not in reading.tallies or good is None or bad is None:
        return False
    results = {*reading.tallies[good], *reading.tallies[bad]}
    return len(results) == 1 and not results.pop().bad


def repeat_bad_end(reading: Reading) -> list[int]:
    """The user has seen it fail, so it gets more runs than other versions before it is called clean."""
    if reading.goal.bad is None or not reading.tallies:
        return []
    position = reading.nearest(reading.goal.bad)
    if has_symptom(reading, position):
        return []
    return reading.short_of(clean_runs(reading.goal, caution=4), [position])


def repeat_steady_ends(reading: Reading, runs: int) -> list[int]:
    """Ends whose one result may have been luck. The user vouches for the good one."""
    steady = [end for end in reading.ends if end != reading.goal.good and not _shows_a_fault(reading, end)]
    return reading.short_of(runs, steady)


def repeat_obscured_ends(reading: Reading) -> list[int]:
    """Ends that have given only hits. Their usual result may differ, which is a second change."""
    return reading.short_of(clean_runs(reading.goal) // 2, [end for end in reading.ends if end not in reading.usual])


def repeat_the_middle(reading: Reading) -> list[int]:
    """In a short range one run each is too few to show a flaky window, and reruns cost little."""
    middle = [position for position in list(reading.tallies)[1:-1] if not _shows_a_fault(reading, position)]
    share = math.ceil(4 * clean_runs(reading.goal) / max(len(middle), 1))
    return reading.short_of(min(share, MOST_RUNS_IN_THE_MIDDLE), middle)


def _shows_a_fault(reading: Reading, position: int) -> bool:
    tally = reading.tallies[position]
    return len(tally) > 1 or any(seen.bad for seen in tally)


def has_symptom(reading: Reading, position: int) -> bool:
    return reading.counts[position].hits > 0 or _shows_a_fault(reading, position)


def without_edges(reading: Reading) -> Conclusion:
    """The answer of a finished search that found no change."""
    goal, history = reading.goal, reading.history
    if not reading.tallies:
        return inconclusive(Doubt.NOTHING_TESTABLE)
    everywhere = all(has_symptom(reading, position) for position in reading.tallies)
    if reading.flaky and not everywhere:
        return inconclusive(Doubt.TOO_NOISY)
    if goal.bad in history.untestable and not everywhere:
        return inconclusive(Doubt.BAD_NOT_REPRODUCED)
    if goal.good in history.untestable:
        return inconclusive(Doubt.GOOD_UNTESTABLE)
    if everywhere:
        return Conclusion("everywhere")
    if goal.bad is not None:
        return inconclusive(Doubt.BAD_NOT_REPRODUCED)
    if len(reading.tallies) == 1 < history.size:
        return inconclusive(Doubt.NOTHING_TESTABLE)
    return Conclusion("none")


def inconclusive(doubt: Doubt) -> Conclusion:
    return Conclusion("inconclusive", doubt=doubt)
