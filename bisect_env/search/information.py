"""Choose the runs that tell most about a flaky fault for what they cost."""

from bisect import bisect_left
from itertools import pairwise

import numpy as np

from bisect_env.search import gaps
from bisect_env.search.history import History
from bisect_env.search.posterior import IS_FAULTY, RATES, Array, Posterior

LOOKAHEAD = 48
CANDIDATES_PER_STRETCH = 16
SETTLED = 0.01
"""Nothing is built between two versions that are on the same side but for this chance."""

_STILL_CLEAN = (1 - RATES[:, None]) ** np.arange(1, LOOKAHEAD + 1)
_REACHED = (1 - RATES[:, None]) ** np.arange(LOOKAHEAD)
_OUTCOMES = np.hstack([_REACHED - _STILL_CLEAN, _STILL_CLEAN])
"""By rate: the chance that run k is the first hit, for each k; then that k runs are all clean, for each k."""


def best_runs(history: History, posterior: Posterior, build_cost: float, width: int) -> list[int]:
    positions = list(posterior.faulty)
    rates, costs = posterior.rates, [0.0] * len(positions)
    if unbuilt := _candidates(history, posterior.faulty):
        rates = np.vstack([rates, posterior.rates_between(list(unbuilt))])
        costs += [(build_cost + 1) * tries - 1 for tries in unbuilt.values()]
        positions += unbuilt
    worth = _information_per_cost(rates, np.array(costs))
    order = [positions[index] for index in np.argsort(-worth, kind="stable") if worth[index] >= worth.max() / 4]
    return _one_build_per_gap(history, order or positions, width)


def _candidates(history: History, faulty: dict[int, float]) -> dict[int, float]:
    """Evenly spread untried versions, each with the builds it is likely to take to get a testable one there."""
    found: dict[int, float] = {}
    for before, after in pairwise(faulty):
        if max(faulty[before], faulty[after]) < SETTLED or min(faulty[before], faulty[after]) > 1 - SETTLED:
            continue
        for stretch in gaps.stretches(history, before, after):
            step = len(stretch) // CANDIDATES_PER_STRETCH + 1
            for position in stretch[(len(stretch) - 1) % step // 2 :: step]:
                found[position] = 1 / _chance_testable(history, stretch, position)
    return found


def _chance_testable(history: History, stretch: range, position: int) -> float:
    older, newer = (0.1 if side in history.untestable else 1.0 for side in (stretch.start - 1, stretch.stop))
    return older + (newer - older) * (position - stretch.start + 1) / (len(stretch) + 1)


def _information_per_cost(rates: Array, build_costs: Array) -> Array:
    """For each version, what "run until a hit, at most k times" tells about its state per cost, at the best k."""
    faulty, clean = (rates * IS_FAULTY) @ _OUTCOMES, (rates * ~IS_FAULTY) @ _OUTCOMES
    left = _entropy(faulty, clean)
    left = np.cumsum(left[:, :LOOKAHEAD], axis=1) + left[:, LOOKAHEAD:]
    gained = _entropy(rates @ IS_FAULTY, rates @ ~IS_FAULTY)[:, None] - left
    worth: Array = (gained / (build_costs[:, None] + np.cumsum(rates @ _REACHED, axis=1))).max(axis=1)
    return worth


def _entropy(one: Array, other: Array) -> Array:
    """Returns the entropy of a choice between two weights, times their sum."""
    one, other = one + 1e-300, other + 1e-300
    entropy: Array = -one * np.log(one / (one + other)) - other * np.log(other / (one + other))
    return entropy


def _one_build_per_gap(history: History, order: list[int], width: int) -> list[int]:
    """Neighbours score alike but tell the same thing, so spare workers do not build them side by side."""
    tested = gaps.tested(history)
    places = {(bisect_left(tested, position), position in tested): position for position in reversed(order)}
    chosen = set(places.values())
    return [position for position in order if position in chosen][:width]
