"""Sorts readings into groups that gave the same result, and marks the bad ones."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import islice

from bisect_env.compare.reading import Reading
from bisect_env.model.finding import Symptom

RECENT_CLUSTERS, RECENT_SINGLES = 16, 4
"""How many clusters a result is compared with, and how many of one member. It bounds the cost when all runs differ."""
Agree = Callable[[int, int], bool]
"""Takes the indexes of two readings."""


def results(readings: Sequence[Reading], identities: Sequence[Hashable | None], agree: Agree) -> list[int | None]:
    """A number for each reading's values. Equal `identities` are identical, and None is nothing to compare.

    A run that was cut short has the result of the finished ones that it agrees with, as far as it came. If those have
    several it has none. If it is unlike them all it has its own, unless the probe itself failed it, whatever it showed.
    """
    whole = [key if reading.finished else None for reading, key in zip(readings, identities, strict=True)]
    found = _clusters(whole, agree)
    latest = dict(
        list({cluster: at for at, cluster in enumerate(found) if cluster is not None}.items())[-RECENT_CLUSTERS:]
    )
    unlike: list[Hashable | None] = [None] * len(found)
    for at, (reading, key) in enumerate(zip(readings, identities, strict=True)):
        if key is not None and not reading.finished:
            alike = [cluster for cluster, member in latest.items() if agree(member, at)]
            found[at] = alike[0] if len(alike) == 1 else None
            unlike[at] = None if alike or "exit" in reading.symptoms else key
    own = _clusters(unlike, agree)
    return [cluster if other is None else len(found) + other for cluster, other in zip(found, own, strict=True)]


def _clusters(identities: Sequence[Hashable | None], agree: Agree) -> list[int | None]:
    """Puts each result with the newest one that it agrees with, so neighbours in two clusters really differ."""
    latest: dict[int, int] = {}  # the last member of each cluster, the most recently joined last
    repeated = {0}
    of_result: dict[Hashable, int] = {}
    found: list[int | None] = []
    for index, result in enumerate(identities):
        if result is None:
            found.append(None)
            continue
        recent = (key for age, key in enumerate(reversed(latest)) if age < RECENT_SINGLES or key in repeated)
        agreeing = (key for key in islice(recent, RECENT_CLUSTERS) if agree(latest[key], index))
        cluster = of_result[result] = next(agreeing, of_result.get(result, len(latest)))
        repeated.update([cluster] if latest.pop(cluster, None) is not None else [])
        latest[cluster] = index
        found.append(cluster)
    return found


def labelled(readings: Sequence[Reading], results: Sequence[int | None]) -> list[Reading]:
    """Fill in `group`, `result` and `bad`."""
    groups: dict[Hashable, int] = {}
    numbers = []
    for reading, result in zip(readings, _with_the_unknown_filled_in(readings, results), strict=True):
        state = frozenset(reading.symptoms), frozenset(reading.severity.items()), frozenset(reading.failing), result
        numbers.append(-1 if reading.untestable else groups.setdefault(state, len(groups)))
    # A symptom that every finished run shares (a floor) cannot tell one group from another.
    finished = [set(reading.symptoms) for reading in readings if reading.finished]
    shared = set.intersection(*finished) - {"values"} if finished and len(groups) > 1 else set()
    return [
        reading if reading.untestable else replace(reading, group=number, result=result, bad=_is_bad(reading, shared))
        for reading, number, result in zip(readings, numbers, results, strict=True)
    ]


def _with_the_unknown_filled_in(readings: Sequence[Reading], results: Sequence[int | None]) -> list[int | None]:
    """That one crash came before the telling line, and another after it, is no change."""
    last = next(
        (each for reading, each in zip(readings, results, strict=True) if each is not None and not reading.finished),
        None,
    )
    filled = []
    for reading, result in zip(readings, results, strict=True):
        last = last if reading.finished or result is None else result
        filled.append(result if reading.finished else last)
    return filled


def _is_bad(reading: Reading, shared: set[Symptom]) -> bool | None:
    if reading.failing or set(reading.symptoms) - shared:
        return True
    return False if reading.vouched or reading.has_references else None
