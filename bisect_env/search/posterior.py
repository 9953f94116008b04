"""How likely each version is to have a flaky fault, given everyone's hits and runs.

The versions form a hidden Markov chain. Each is clean, or faulty in one of several manners: always, at a constant
rate, or at a rate that differs by version. It is in the same state as the one before, unless a rare change draws the
state afresh. So steps, windows and a rate that rises later all come from one model. Clean versions share one
background rate. Arrays of beliefs have a row for each background and a column for each state, the clean one first.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bisect_env.search.history import Count

Array = NDArray[np.float64]

BACKGROUNDS = np.array([0.0, 0.004, 0.01, 0.02, 0.04, 0.08, 0.15])
BACKGROUND_PRIOR = np.array([0.5, 0.12, 0.12, 0.1, 0.08, 0.05, 0.03])
FAULT_RATES = np.array([0.9995, *np.geomspace(0.95, 0.045, 12)])
VARYING_AROUND = np.array([1.0, 0.5, 0.25, 0.12])
VARYING_SIGMA = 0.9
RATES = np.concatenate([BACKGROUNDS, FAULT_RATES])
"""Every hit rate that a version can have: the clean ones, then the faulty ones."""
IS_FAULTY = np.arange(len(RATES)) >= len(BACKGROUNDS)

CHANGES_PER_RANGE = 0.5
MOST_CHANGES_PER_VERSION = 0.06
WRONG_LABEL = 0.03


def _rates_by_state() -> Array:
    """Gives the chance of each of RATES, for each background and state."""
    varying = np.exp(-0.5 * (np.log(FAULT_RATES / VARYING_AROUND[:, None]) / VARYING_SIGMA) ** 2)
    manners = np.vstack([np.eye(len(FAULT_RATES)), varying / varying.sum(axis=1, keepdims=True)])
    table = np.zeros((len(BACKGROUNDS), 1 + len(manners), len(RATES)))
    table[:, 0, ~IS_FAULTY] = np.eye(len(BACKGROUNDS))
    table[:, 1:, IS_FAULTY] = manners
    return table


def _fresh_state() -> Array:
    """Clean or faulty at even odds. A fault hits at least twice as often as the background."""
    constant, varying = len(FAULT_RATES) - 1, len(VARYING_AROUND)
    prior = np.array([0.4, *[0.45 / constant] * constant, *[0.15 / varying] * varying])
    allowed = prior * (np.concatenate([FAULT_RATES, VARYING_AROUND]) >= 2 * BACKGROUNDS[:, None])
    return np.hstack([np.ones((len(BACKGROUNDS), 1)), allowed / allowed.sum(axis=1, keepdims=True)]) / 2


RATES_BY_STATE = _rates_by_state()
FRESH_STATE = _fresh_state()


class Posterior:
    """One forward and one backward pass over the tested versions; the cost does not depend on the untested ones."""

    def __init__(self, size: int, counts: Mapping[int, Count], labels: Mapping[int, bool]) -> None:
        """`counts` is oldest first. `labels` says which tested versions the user calls faulty, and which clean."""
        self.positions = np.array(list(counts))
        self._stay = 1 - min(CHANGES_PER_RANGE / size, MOST_CHANGES_PER_VERSION)
        fits = [_fit_by_state(count, labels.get(position)) for position, count in counts.items()]
        stays = (self._stay ** np.diff(self.positions)).tolist()
        self._older = _sweep(BACKGROUND_PRIOR[:, None] * FRESH_STATE, fits, stays)
        self._newer = _sweep(FRESH_STATE, fits[::-1], stays[::-1])[::-1]
        # Both sweeps hold a version's own runs and label. The label stays in once; the runs return rate by rate.
        own_runs = np.array([_fit_by_state(count) for count in counts.values()])
        states = _combine(self._older / own_runs, self._newer / np.array(fits))
        self.rates = _as_rates(states, np.array([_fit_by_rate(count) for count in counts.values()]))
        """For each tested version, the chance of each of RATES."""
        self.faulty: dict[int, float] = dict(zip(counts, (self.rates @ IS_FAULTY).tolist(), strict=True))

    def rates_between(self, untested: Sequence[int]) -> Array:
        """Does what `rates` does, for untested versions that lie between two tested ones."""
        positions = np.array(untested)
        after = np.searchsorted(self.positions, positions)
        from_older = (self._stay ** (positions - self.positions[after - 1]))[:, None, None]
        from_newer = (self._stay ** (self.positions[after] - positions))[:, None, None]
        states = _combine(_carry(self._older[after - 1], from_older), _carry(self._newer[after], from_newer))
        return _as_rates(states, np.ones(len(RATES)))


def _sweep(belief: Array, fits: Sequence[Array], stays: Sequence[float]) -> Array:
    """The belief at each version, given its runs and those of the versions already passed."""
    beliefs = [belief * fits[0]]
    for fit, stay in zip(fits[1:], stays, strict=True):
        beliefs.append(_carry(beliefs[-1] / beliefs[-1].sum(), stay) * fit)
    return np.array(beliefs)


def _carry(belief: Array, stay: float | Array) -> Array:
    carried: Array = stay * belief + (1 - stay) * belief.sum(axis=-1, keepdims=True) * FRESH_STATE
    return carried


def _combine(older: Array, newer: Array) -> Array:
    """The chain is reversible, so both sweeps hold the prior: take it out once."""
    states: Array = older * newer / np.maximum(FRESH_STATE, 1e-9)
    return states


def _as_rates(states: Array, fit: Array) -> Array:
    rates: Array = states.reshape(len(states), -1) @ RATES_BY_STATE.reshape(-1, len(RATES)) * fit
    rates /= rates.sum(axis=1, keepdims=True)
    return rates


@lru_cache(maxsize=4096)
def _fit_by_rate(count: Count) -> Array:
    """The likelihood of a count, floored so that no explanation ever underflows to nothing."""
    logs = count.hits * np.log(np.maximum(RATES, 1e-30)) + (count.runs - count.hits) * np.log1p(-RATES)
    fit: Array = np.maximum(np.exp(logs - logs.max()), 1e-30)
    return fit


@lru_cache(maxsize=4096)
def _fit_by_state(count: Count, called_faulty: bool | None = None) -> Array:
    fit: Array = RATES_BY_STATE @ _fit_by_rate(count)
    if called_faulty is not None:
        fit[:, slice(0, 1) if called_faulty else slice(1, None)] *= WRONG_LABEL
    return fit
