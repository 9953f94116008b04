"""Which untried versions to build next, judged by position alone."""

import math
from collections.abc import Iterable
from itertools import pairwise

from bisect_env.search.history import History

MOST_VERSIONS_TO_TEST_ALL = 10
PARTS_OF_A_LONG_RANGE = 6
"""Bisection leaves a half and a quarter of the range untested, and three more builds cut those into sixths."""


def tested(history: History) -> list[int]:
    return sorted(position for position, runs in history.runs.items() if runs)


def is_untried(history: History, position: int) -> bool:
    return position not in history.untestable and not history.runs.get(position)


def untested_between(history: History, before: int, after: int) -> tuple[int, ...]:
    return tuple(position for position in range(before + 1, after) if is_untried(history, position))


def untestable_between(history: History, before: int, after: int) -> tuple[int, ...]:
    return tuple(position for position in range(before + 1, after) if position in history.untestable)


def stretches(history: History, before: int, after: int) -> list[range]:
    """The unbroken stretches of untried versions strictly between two positions."""
    tried = sorted(position for position in (*tested(history), *history.untestable) if before < position < after)
    return [range(older + 1, newer) for older, newer in pairwise([before, *tried, after]) if newer - older > 1]


def worth_splitting(history: History, before: int, after: int) -> list[range]:
    """Says where to look in a gap. Untestable versions come in blocks, so the stretches between two come last."""
    inside = stretches(history, before, after)
    return [stretch for stretch in inside if stretch.start == before + 1 or stretch.stop == after] or inside


def beyond_the_ends(history: History) -> list[range]:
    """The stretches that hide the edge of an untestable block at either end."""
    positions = tested(history)
    if not positions:
        return []
    older = [stretch for stretch in stretches(history, -1, positions[0]) if stretch.stop == positions[0]]
    newer = [stretch for stretch in stretches(history, positions[-1], history.size) if stretch[0] == positions[-1] + 1]
    return older + newer


def cuts(candidates: Iterable[range], width: int) -> list[int]:
    """Up to `width` positions that leave the widest remaining piece as narrow as possible."""
    shares = dict.fromkeys(candidates, 0)
    for _ in range(width):
        with_room = [stretch for stretch, share in shares.items() if share < len(stretch)]
        if not with_room:
            break
        shares[max(with_room, key=lambda stretch: (len(stretch) + 1) / (shares[stretch] + 1))] += 1
    return [
        stretch.start - 1 + (len(stretch) + 1) * cut // (share + 1)
        for stretch, share in shares.items()
        for cut in range(1, share + 1)
    ]


def spot_checks(history: History) -> list[int]:
    """Where to look for a fault that came and went between versions that agree, in the widest stretches first.

    The spacing depends on the range alone and not on the builds spent, so a finished search stays finished.
    """
    if history.size <= MOST_VERSIONS_TO_TEST_ALL:
        return scan(history, history.size)
    oldest, *_, newest = tested(history)
    step = math.ceil((newest - oldest) / PARTS_OF_A_LONG_RANGE)
    widest_first = sorted(stretches(history, oldest, newest), key=len, reverse=True)
    return [position for stretch in widest_first for position in cuts([stretch], len(stretch) // step)]


def scan(history: History, width: int) -> list[int]:
    """The middles of the widest untried stretches."""
    return cuts(stretches(history, -1, history.size), width)
