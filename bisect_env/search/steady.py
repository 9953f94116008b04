"""Changes in the usual result: bisect each gap whose sides differ, then make sure that luck did not draw the edge."""

from itertools import pairwise
from typing import Literal

from bisect_env.search import gaps, premise
from bisect_env.search.history import Count, Edge, Seen
from bisect_env.search.reading import SCATTER, Reading

Side = Literal["before", "after"] | None

RUNS_ON_GOOD_SIDE = 7
RUNS_ON_BAD_SIDE = 3
ODDS_OF_A_WEAKER_FAULT = 0.05
"""That a fault which looks steady was already there on the good side, at `min_rate`."""


def edges(reading: Reading) -> list[Edge]:
    return [
        _edge(reading, before, after)
        for before, after in pairwise(reading.usual)
        if _differ(reading.usual[before], reading.usual[after]) and not _hidden(reading, before, after)
    ]


def unrepeated(reading: Reading) -> list[int]:
    """One version for each result that differs and that no version has given twice: it may be chance."""
    results = {seen for tally in reading.tallies.values() for seen in tally}
    if len(results) < 2:
        return []
    settled = {seen for tally in reading.tallies.values() if tally.total() > 1 for seen in tally}
    if len(results) == 2 and not reading.flaky:
        settled |= _better_of(reading, *results)
    holders: dict[Seen, int] = {}
    for position in [*reading.ends, *reading.tallies]:
        for seen in reading.tallies[position].keys() - settled:
            holders.setdefault(seen, position)
    return list(holders.values())


def next_runs(reading: Reading, found: list[Edge], width: int) -> list[int]:
    if obscured := [position for edge in found for position in _only_hits(reading, edge.before, edge.after)]:
        return sorted(obscured, key=lambda position: reading.counts[position].runs)
    early = [position for edge in found if edge.untested for position in _early_reruns(reading, edge)]
    reruns = early or [position for edge in found if not edge.untested for position in _unconfirmed(reading, edge)]
    stretches = [
        stretch for edge in found for stretch in gaps.worth_splitting(reading.history, edge.before, edge.after)
    ]
    return reruns + gaps.cuts(stretches, width - len(reruns))


def _early_reruns(reading: Reading, edge: Edge) -> list[int]:
    """Repeat the bad result before the gap is narrowed: a flaky fault that shows now wastes no builds."""
    result = reading.usual[edge.before if edge.bad_side == "before" else edge.after]
    alike = [position for position, seen in reading.usual.items() if seen == result]
    most_run = max(alike, key=reading.usual_runs)
    return [most_run] if reading.usual_runs(most_run) < RUNS_ON_BAD_SIDE else []


def _differ(one: Seen, other: Seen) -> bool:
    return bool(one.bad or other.bad) if SCATTER in (one, other) else one != other


def _only_hits(reading: Reading, before: int, after: int) -> list[int]:
    """The tested versions inside a gap. They have yet to show their usual result."""
    return [position for position in range(before + 1, after) if position in reading.tallies]


def _hidden(reading: Reading, before: int, after: int) -> bool:
    """The change lies under a fault that strikes every time, so it cannot be placed."""
    patience = premise.clean_runs(reading.goal)
    return any(reading.counts[position].runs >= patience for position in _only_hits(reading, before, after))


def _better_of(reading: Reading, one: Seen, other: Seen) -> set[Seen]:
    side = _bad_side(reading, one, other)
    return set() if side is None else {one if side == "after" else other}


def _bad_side(reading: Reading, before: Seen, after: Seen) -> Side:
    if before.bad is None and after.bad is None:
        blame = _blame_by_label(reading)
        older, newer = blame.get(before, 0), blame.get(after, 0)
    else:
        rank = {False: -1, None: 0, True: 1}
        older, newer = rank[before.bad], rank[after.bad]
    if older == newer:
        return None
    return "before" if older > newer else "after"


def _blame_by_label(reading: Reading) -> dict[Seen, int]:
    """The one result that the labels vouch for (-1) or accuse (1). A label that had to move inward counts for less."""
    labels = [(end, blame) for end, blame in ((reading.goal.good, -1), (reading.goal.bad, 1)) if end is not None]
    for end, blame in sorted(labels, key=lambda label: label[0] not in reading.tallies):
        if seen := reading.usual.get(reading.nearest(end)):
            return {seen: blame}
    return {}


def _edge(reading: Reading, before: int, after: int) -> Edge:
    side = _bad_side(reading, reading.usual[before], reading.usual[after])
    good, bad = (after, before) if side == "before" else (before, after)

    def count(position: int) -> Count:
        shows = position == bad or reading.usual[position].bad
        return Count(reading.usual_runs(position) if shows else 0, reading.counts[position].runs)

    return Edge(
        before,
        after,
        side,
        _confidence(reading, good, bad),
        untestable=gaps.untestable_between(reading.history, before, after),
        untested=gaps.untested_between(reading.history, before, after),
        count_before=count(before),
        count_after=count(after),
    )


def _confidence(reading: Reading, good: int, bad: int) -> float:
    """A true edge against two rivals: a weaker fault on the good side, and one flaky fault on both sides.

    The latter gets even odds and the rate that fits best. First runs chose the edge, so only reruns are evidence.
    """
    alike = [position for position, seen in reading.usual.items() if seen == reading.usual[bad]]
    hits = sum(reading.usual_runs(position) - 1 for position in alike)
    misses = reading.usual_runs(good) - 1
    rate = hits / max(hits + misses, 1)
    weaker = ODDS_OF_A_WEAKER_FAULT * (1 - reading.goal.min_rate) ** misses
    return 1 / (1 + weaker + rate**hits * (1 - rate) ** misses)


def _unconfirmed(reading: Reading, edge: Edge) -> list[int]:
    good, bad = (edge.after, edge.before) if edge.bad_side == "before" else (edge.before, edge.after)
    needs = ((bad, RUNS_ON_BAD_SIDE), (good, RUNS_ON_GOOD_SIDE))
    short = [position for position, runs in needs if reading.usual_runs(position) < runs]
    if not short and edge.confidence < (1 + reading.goal.confidence) / 2:
        short = [good, bad] if reading.usual_runs(good) > 3 * reading.usual_runs(bad) else [good]
    return sorted(short, key=lambda position: reading.usual_runs(position))
