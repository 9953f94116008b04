"""Reruns that check the ends of the range against the user's labels, and the answer when no edge is found."""

import math
from itertools import accumulate, pairwise
from statistics import fmean

from bisect_env.search.history import Conclusion, Doubt
from bisect_env.search.summary import Summary

MOST_RUNS_IN_THE_MIDDLE = 6


def bad_end_looks_good(summary: Summary) -> bool:
    """Both labelled ends ran, and gave one and the same result, which is no symptom by itself."""
    good, bad = summary.goal.good, summary.goal.bad
    if good not in summary.tallies or bad not in summary.tallies or good is None or bad is None:
        return False
    results = {*summary.tallies[good], *summary.tallies[bad]}
    return len(results) == 1 and not results.pop().bad


def repeat_bad_end(summary: Summary) -> list[int]:
    position = summary.stand_in(summary.goal.bad)
    if position is None or has_symptom(summary, position):
        return []
    return summary.short_of(summary.goal.runs_to_clear_bad_end, [position])


def repeat_steady_ends(summary: Summary, runs: int) -> list[int]:
    return summary.short_of(runs, _steady_ends(summary))


def _steady_ends(summary: Summary) -> list[int]:
    """Ends whose one result may have been luck. A version called bad counts as one; the good one is vouched for."""
    return [end for end in summary.anchors if end != summary.goal.good and not _shows_a_fault(summary, end)]


def repeat_ends_with_only_hits(summary: Summary) -> list[int]:
    """Their usual result may differ, which is a second change."""
    return summary.short_of(summary.goal.clean_runs() // 2, [end for end in summary.ends if end not in summary.usual])


def repeat_beside_a_change(summary: Summary) -> list[int]:
    """A steady change does not show that it is the only one: a flaky fault may have come or gone elsewhere.

    The one that the user saw inside the range may be a single version wide, so no other version's runs speak for it.
    """
    allowed = 1 - summary.goal.confidence
    steady = _steady_ends(summary)
    inside = summary.short_of(summary.goal.clean_runs(), [at for at in steady if at not in summary.ends])
    return inside + [end for end in steady if end in summary.ends and _chance_unseen(summary, end) > allowed]


def _chance_unseen(summary: Summary, end: int) -> float:
    """That no run so far would have shown a fault at `min_rate` that spreads from `end`, however far it reaches.

    Runs that placed and confirmed the change count too, so an end that lies near it needs few of its own.
    """
    inward = sorted(summary.counts, key=lambda position: abs(position - end))
    runs = accumulate(summary.counts[position].runs for position in inward)
    missed = [(1 - summary.goal.min_rate) ** so_far for so_far in runs]
    return fmean(missed[:-1], [abs(further - nearer) for nearer, further in pairwise(inward)])


def repeat_the_middle(summary: Summary) -> list[int]:
    """In a short range one run each is too few to show a flaky window, and reruns cost little."""
    middle = [position for position in list(summary.tallies)[1:-1] if not _shows_a_fault(summary, position)]
    share = math.ceil(4 * summary.goal.clean_runs() / max(len(middle), 1))
    return summary.short_of(min(share, MOST_RUNS_IN_THE_MIDDLE), middle)


def _shows_a_fault(summary: Summary, position: int) -> bool:
    tally = summary.tallies[position]
    return len(tally) > 1 or any(seen.bad for seen in tally)


def has_symptom(summary: Summary, position: int) -> bool:
    return summary.counts[position].hits > 0 or _shows_a_fault(summary, position)


def without_edges(summary: Summary) -> Conclusion:
    """The answer of a finished search that found no change."""
    goal, history = summary.goal, summary.history
    if not summary.tallies:
        return Conclusion("inconclusive", doubt=Doubt.NOTHING_TESTABLE)
    everywhere = all(has_symptom(summary, position) for position in summary.tallies)
    if summary.flaky and not everywhere:
        return Conclusion("inconclusive", doubt=Doubt.TOO_NOISY)
    if goal.bad in history.untestable and not everywhere:
        return Conclusion("inconclusive", doubt=Doubt.BAD_NOT_REPRODUCED)
    if goal.good in history.untestable:
        return Conclusion("inconclusive", doubt=Doubt.GOOD_UNTESTABLE)
    if everywhere:
        return Conclusion("everywhere")
    if goal.bad is not None:
        return Conclusion("inconclusive", doubt=Doubt.BAD_NOT_REPRODUCED)
    if len(summary.tallies) == 1 < history.size:
        return Conclusion("inconclusive", doubt=Doubt.NOTHING_TESTABLE)
    return Conclusion("none")
