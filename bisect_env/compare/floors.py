"""Decides how large an error must be to count as a symptom, where a run is held to its `counterparts`.

Usually the limit is the tolerance. But where even the best version is beyond it, as with TF32, that error is a
floor, and only a jump well above the floor counts.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bisect_env.compare.wording import some_of
from bisect_env.model.finding import Difference

_Comparison = tuple[str, str]
"""A column's name, and what it is compared with."""

JUMP = 10
"""An error must be this many times a floor to count."""
CLEAR_STEP = 2
"""An error that is not this many times a tolerated one is the same rounding, on either side of the limit."""
LARGEST_FLOOR = 1e-2
"""A relative error above this is a wrong answer, not a loss of precision."""


class Errors:
    """The differences of one sample. They are queried after every step of a search, so each answer is cached."""

    def __init__(self, differences: Sequence[Difference]) -> None:
        self._differences = differences
        self._without: dict[frozenset[_Comparison], Errors] = {}
        self.worst = worst(differences)
        self.largest = next(iter(largest_first(differences)), None)
        self.relative = _relative_error(differences)
        self.wrong = frozenset(map(_comparison, filter(is_wrong, differences)))

    def without(self, comparisons: frozenset[_Comparison]) -> "Errors":
        if not comparisons:
            return self
        if comparisons not in self._without:
            kept = [each for each in self._differences if _comparison(each) not in comparisons]
            self._without[comparisons] = Errors(kept)
        return self._without[comparisons]


_Samples = Sequence[Errors]


@dataclass(frozen=True)
class Limit:
    allowance: float = 1.0
    """In units of the tolerance. An error above it is a symptom."""
    noise: float = 1.0
    """What two versions may differ by, given the error that they all have."""
    floor: float | None = None
    """The relative error that even the best version has, if that is beyond the tolerance."""
    severe: float | None = None
    """A second allowance, where some samples with the symptom only lose precision and others are far worse."""
    set_aside: frozenset[_Comparison] = frozenset()
    """Outputs that are wrong in every sample, and would hide those that are wrong in some."""

    @property
    def note(self) -> str | None:
        names = sorted(f"{output} ({against})" for output, against in self.set_aside)
        return f"Wrong on every tested version, and so left out of the search: {some_of(names)}." if names else None


def find_limit(samples: _Samples, *, strict: bool) -> Limit:
    """`strict`: the user chose the tolerance, so it is not stretched."""
    if not samples:
        return Limit()
    always_wrong = frozenset.intersection(*(each.wrong for each in samples))
    if always_wrong:
        rest = [each.without(always_wrong) for each in samples]
        limit = find_limit(rest, strict=strict)
        if not _divides(limit, rest):
            return Limit()
        return replace(limit, set_aside=always_wrong)
    limit = _lowest_limit(samples, strict)
    above = [each for each in samples if each.worst > limit.allowance]
    upper = _lowest_limit(above, strict) if above else Limit()
    return replace(limit, severe=upper.allowance) if _divides(upper, above) else limit


def worst(differences: Sequence[Difference]) -> float:
    """The largest excess; infinite where nothing is tolerated."""
    return max((math.inf if each.excess is None else each.excess for each in differences), default=0.0)


def largest_first(differences: Iterable[Difference]) -> list[Difference]:
    """A NaN or a shape, then numbers by the decade of their relative error, then words.

    Within a decade they keep their order, so that the first output to go wrong comes before those that follow from it.
    """

    def size(each: Difference) -> tuple[int, int]:
        if each.kind != "numbers":
            return (1 if each.kind == "text" else 3), 0
        relative = each.rel_error or _relative_step(each)
        return 2 * each.exceeds(), math.ceil(math.log10(min(max(relative, 1e-300), 1.0)))

    return sorted(differences, key=size, reverse=True)


def _relative_step(difference: Difference) -> float:
    """Integers have no relative error of their own, so this works one out to rank them beside floats."""
    try:
        return (difference.abs_error or 1.0) / max(abs(float(difference.expected)), abs(float(difference.actual)), 1.0)
    except ValueError:
        return 1.0


def is_wrong(difference: Difference) -> bool:
    """Tells whether the error is larger than a loss of precision could explain."""
    return _relative_error([difference]) > LARGEST_FLOOR


def _lowest_limit(samples: _Samples, strict: bool) -> Limit:
    errors = sorted(each.worst for each in samples)
    if errors[0] <= 1:
        return Limit(1.0 if strict else _past_near_misses(errors, 1.0))
    floor = min(samples, key=lambda each: each.worst).relative
    if floor > LARGEST_FLOOR or math.isinf(errors[0]):
        return Limit()
    raised = _past_near_misses(errors, JUMP * errors[0])
    return Limit(allowance=raised if errors[-1] > raised else 1.0, noise=raised, floor=floor)


def _past_near_misses(ascending: Sequence[float], limit: float) -> float:
    """`limit`, raised past the errors that are only a little larger than a tolerated one."""
    tolerated = max(error for error in ascending if error <= limit)
    for error in ascending:
        if tolerated < error <= min(CLEAR_STEP * tolerated, JUMP * limit):
            tolerated = error
    return max(limit, tolerated)


def _divides(limit: Limit, samples: _Samples) -> bool:
    """Some samples are beyond it and some are not."""
    return len({each.worst > limit.allowance for each in samples}) == 2


def _relative_error(differences: Sequence[Difference]) -> float:
    """1 where there is no measure, as for a NaN or a shape."""
    return max((each.rel_error or 1.0 for each in differences if each.exceeds()), default=0.0)


def _comparison(difference: Difference) -> _Comparison:
    """All versions of a baseline count as one: "the baseline's torch 2.1" is cut to "the baseline"."""
    return difference.name or difference.output, difference.against.partition("'s ")[0]
