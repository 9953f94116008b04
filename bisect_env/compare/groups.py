"""Sorts readings into groups that gave the same result, and marks the bad ones."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import islice

from bisect_env.compare.reading import Reading
from bisect_env.model.finding import Symptom

RECENT_CLUSTERS = 16
"""How many clusters a result is compared with. It bounds the cost when every run differs from every other."""


def clusters(results: Sequence[Hashable | None], agree: Callable[[int, int], bool]) -> list[int | None]:
    """Each result joins the newest one that it agrees with, so neighbours in two clusters really differ.

    Equal `results` are identical and None is no result. `agree` takes two indexes.
    """
    latest: dict[int, int] = {}  # the last member of each cluster, the most recently joined last
    of_result: dict[Hashable, int] = {}
    found: list[int | None] = []
    for index, result in enumerate(results):
        if result is None:
            found.append(None)
            continue
        agreeing = (key for key in islice(reversed(latest), RECENT_CLUSTERS) if agree(latest[key], index))
        cluster = of_result[result] = next(agreeing, of_result.get(result, len(latest)))
        latest.pop(cluster, None)
        latest[cluster] = index
        found.append(cluster)
    return found


def labelled(readings: Sequence[Reading], clusters: Sequence[int | None]) -> list[Reading]:
    """Fill in `group`, `result` and `bad`."""
    groups: dict[Hashable, int] = {}
    numbers = []
    for reading, cluster in zip(readings, clusters, strict=True):
        state = frozenset(reading.symptoms), frozenset(reading.severity.items()), frozenset(reading.failing), cluster
        numbers.append(-1 if reading.untestable else groups.setdefault(state, len(groups)))
    # A symptom that every finished run shares (a floor) cannot tell one group from another.
    finished = [set(reading.symptoms) for reading in readings if reading.finished]
    shared = set.intersection(*finished) - {"values"} if finished and len(groups) > 1 else set()
    return [
        reading if reading.untestable else replace(reading, group=number, result=cluster, bad=_is_bad(reading, shared))
        for reading, number, cluster in zip(readings, numbers, clusters, strict=True)
    ]


def _is_bad(reading: Reading, shared: set[Symptom]) -> bool | None:
    if reading.failing or set(reading.symptoms) - shared:
        return True
    return False if reading.vouched or reading.has_references else None
