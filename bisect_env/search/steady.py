"""Changes in the usual result: bisect each gap whose sides differ, then make sure that luck did not draw the edge."""

from itertools import pairwise

from bisect_env.search import gaps
from bisect_env.search.history import BadSide, Count, Edge, Seen
from bisect_env.search.summary import SCATTER, Summary

RUNS_ON_GOOD_SIDE = 7
RUNS_ON_BAD_SIDE = 3
"""The fewest at any goal. They tell a steady change from noise."""
ODDS_AGAINST_A_KNOWN_SIDE = 0.05
"""That a weaker fault is on a version which the user calls good, or which has a symptom of its own in every run."""


def edges(summary: Summary) -> list[Edge]:
    return [
        _edge(summary, before, after)
        for before, after in pairwise(summary.usual)
        if _differ(summary.usual[before], summary.usual[after]) and not _hidden(summary, before, after)
    ]


def unrepeated(summary: Summary) -> list[int]:
    """One version for each result that differs and that no version has given twice: it may be chance."""
    results = {seen for tally in summary.tallies.values() for seen in tally}
    if len(results) < 2:
        return []
    settled = {seen for tally in summary.tallies.values() if tally.total() > 1 for seen in tally}
    if len(results) == 2 and not summary.flaky:
        settled |= _better_of(summary, *results)
    holders: dict[Seen, int] = {}
    for position in [*summary.anchors, *summary.tallies]:
        for seen in summary.tallies[position].keys() - settled:
            holders.setdefault(seen, position)
    return list(holders.values())


def next_runs(summary: Summary, found: list[Edge], width: int) -> list[int]:
    if obscured := [position for edge in found for position in _only_hits(summary, edge.before, edge.after)]:
        return sorted(obscured, key=lambda position: summary.counts[position].runs)
    early = [position for edge in found if edge.untested for position in _early_reruns(summary, edge)]
    reruns = early or [position for edge in found if not edge.untested for position in _unconfirmed(summary, edge)]
    stretches = [
        stretch for edge in found for stretch in gaps.worth_splitting(summary.history, edge.before, edge.after)
    ]
    return reruns + gaps.cuts(stretches, width - len(reruns))


def _early_reruns(summary: Summary, edge: Edge) -> list[int]:
    """Repeat the bad result before the gap is narrowed: a flaky fault that shows now wastes no builds."""
    result = summary.usual[edge.bad]
    alike = [position for position, seen in summary.usual.items() if seen == result]
    most_run = max(alike, key=summary.usual_runs)
    return [most_run] if summary.usual_runs(most_run) < RUNS_ON_BAD_SIDE else []


def _differ(one: Seen, other: Seen) -> bool:
    return bool(one.bad or other.bad) if SCATTER in (one, other) else one != other


def _only_hits(summary: Summary, before: int, after: int) -> list[int]:
    """The tested versions inside a gap. They have yet to show their usual result."""
    return [position for position in range(before + 1, after) if position in summary.tallies]


def _hidden(summary: Summary, before: int, after: int) -> bool:
    """The change lies under a fault that strikes every time, so it cannot be placed."""
    enough = summary.goal.clean_runs()
    return any(summary.counts[position].runs >= enough for position in _only_hits(summary, before, after))


def _better_of(summary: Summary, one: Seen, other: Seen) -> set[Seen]:
    side = _bad_side(summary, one, other)
    return set() if side is None else {one if side == "after" else other}


def _bad_side(summary: Summary, before: Seen, after: Seen) -> BadSide:
    if before.bad is None and after.bad is None:
        blame = _blame_by_label(summary)
        older, newer = blame.get(before, 0), blame.get(after, 0)
    else:
        rank = {False: -1, None: 0, True: 1}
        older, newer = rank[before.bad], rank[after.bad]
    if older == newer:
        return None
    return "before" if older > newer else "after"


def _blame_by_label(summary: Summary) -> dict[Seen, int]:
    """The one result that the labels vouch for (-1) or accuse (1). A label that had to move inward counts for less."""
    labels = (summary.goal.good, -1), (summary.goal.bad, 1)
    for label, blame in sorted(labels, key=lambda each: each[0] not in summary.tallies):
        if (position := summary.stand_in(label)) is not None and position in summary.usual:
            return {summary.usual[position]: blame}
    return {}


def _edge(summary: Summary, before: int, after: int) -> Edge:
    side = _bad_side(summary, summary.usual[before], summary.usual[after])
    good, bad = (after, before) if side == "before" else (before, after)

    def count(position: int) -> Count:
        shows = position == bad or summary.usual[position].bad
        return Count(summary.usual_runs(position) if shows else 0, summary.counts[position].runs)

    return Edge(
        before,
        after,
        side,
        1 / (1 + _odds_of_a_weaker_fault(summary, good) + _odds_of_one_flaky_fault(summary, good, bad)),
        untestable=gaps.untestable_between(summary.history, before, after),
        untested=gaps.untested_between(summary.history, before, after),
        count_before=count(before),
        count_after=count(after),
    )


def _odds_of_a_weaker_fault(summary: Summary, good: int) -> float:
    """The fault may have been there at `min_rate` before it became steady.

    Only runs of the good side tell that from a true edge. It starts at even odds, so that the confidence holds even
    for a library whose faults all begin that way.
    """
    known = good == summary.goal.good or summary.usual[good].bad
    return (ODDS_AGAINST_A_KNOWN_SIDE if known else 1) * (1 - summary.goal.min_rate) ** summary.usual_runs(good)


def _odds_of_one_flaky_fault(summary: Summary, good: int, bad: int) -> float:
    """It would lie on both sides, at the rate that fits best. First runs chose the edge, so only reruns count."""
    alike = [position for position, seen in summary.usual.items() if seen == summary.usual[bad]]
    hits = sum(summary.usual_runs(position) - 1 for position in alike)
    misses = summary.usual_runs(good) - 1
    rate = hits / max(hits + misses, 1)
    return rate**hits * (1 - rate) ** misses


def _unconfirmed(summary: Summary, edge: Edge) -> list[int]:
    """The sides of a narrowed edge that need more runs."""
    good, bad = edge.good, edge.bad
    needs = ((bad, RUNS_ON_BAD_SIDE), (good, RUNS_ON_GOOD_SIDE))
    short = [position for position, runs in needs if summary.usual_runs(position) < runs]
    if not short and edge.confidence < (1 + summary.goal.confidence) / 2:
        weaker_is_likelier = _odds_of_a_weaker_fault(summary, good) > _odds_of_one_flaky_fault(summary, good, bad)
        short = [good] if weaker_is_likelier else [good, bad]
    return sorted(short, key=summary.usual_runs)
