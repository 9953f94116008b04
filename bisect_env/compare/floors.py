"""Where to draw the line for an error that is measured inside each environment (against a reference, or a twin)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bisect_env.compare.results import first_beyond, worst
from bisect_env.compare.wording import some_of
from bisect_env.model.finding import Difference

Subject = tuple[str, str]
"""An output, and what it is held to."""

JUMP = 10
CLEAR_STEP = 2
"""An error that is not this many times a tolerated one is the same rounding, whichever side of the line it fell."""
LARGEST_FLOOR = 1e-2
"""A relative error above this is a wrong answer, not a loss of precision."""


class Errors:
    """Those of one sample. They are asked about after every step of a search, so each answer is worked out once."""

    def __init__(self, differences: Sequence[Difference]) -> None:
        self._differences = differences
        self._without: dict[frozenset[Subject], Errors] = {}
        self._first: dict[float, Difference | None] = {}
        self.worst = worst(differences)
        self.relative = _relative_error(differences)
        self.wrong = frozenset(map(_subject, filter(is_wrong, differences)))

    def without(self, subjects: frozenset[Subject]) -> "Errors":
        if subjects and subjects not in self._without:
            self._without[subjects] = Errors([each for each in self._differences if _subject(each) not in subjects])
        return self._without[subjects] if subjects else self

    def first_beyond(self, allowance: float) -> Difference | None:
        if self.worst > allowance and allowance not in self._first:
            self._first[allowance] = first_beyond(self._differences, allowance)
        return self._first.get(allowance)


Measured = Sequence[Errors]


@dataclass(frozen=True)
class Line:
    allowance: float = 1.0
    """In units of the tolerance. An error above it is a symptom."""
    noise: float = 1.0
    """What two versions may differ by, given the error that they all have."""
    floor: float | None = None
    """The relative error that even the best version has, if that is beyond the tolerance."""
    gross: float | None = None
    """A second allowance, where some samples with the symptom only lose precision and others are far worse."""
    set_aside: frozenset[Subject] = frozenset()
    """Outputs that are wrong in every sample, and would hide those that are wrong in some."""

    @property
    def note(self) -> str | None:
        names = sorted(f"{output} ({against})" for output, against in self.set_aside)
        return f"Wrong on every tested version, and so left out of the search: {some_of(names)}." if names else None


def draw(measured: Measured, *, strict: bool) -> Line:
    """`strict`: the user chose the tolerance, so it is not stretched."""
    if not measured:
        return Line()
    always_wrong = frozenset.intersection(*(each.wrong for each in measured))
    if always_wrong:
        rest = [each.without(always_wrong) for each in measured]
        line = draw(rest, strict=strict)
        if not _divides(line, rest):
            return Line()
        return replace(line, set_aside=always_wrong)
    line = _lowest_line(measured, strict)
    above = [each for each in measured if each.worst > line.allowance]
    upper = _lowest_line(above, strict) if above else Line()
    return replace(line, gross=upper.allowance) if _divides(upper, above) else line


def is_wrong(difference: Difference) -> bool:
    """Beyond what a loss of precision explains."""
    return _relative_error([difference]) > LARGEST_FLOOR


def _lowest_line(measured: Measured, strict: bool) -> Line:
    errors = sorted(each.worst for each in measured)
    if errors[0] <= 1:
        return Line(1.0 if strict else _past_near_misses(errors, 1.0))
    floor = min(measured, key=lambda each: each.worst).relative
    if floor > LARGEST_FLOOR or math.isinf(errors[0]):
        return Line()
    raised = _past_near_misses(errors, JUMP * errors[0])
    return Line(raised if errors[-1] > raised else 1.0, raised, floor)


def _past_near_misses(ascending: Sequence[float], line: float) -> float:
    tolerated = max(error for error in ascending if error <= line)
    for error in ascending:
        if tolerated < error <= min(CLEAR_STEP * tolerated, JUMP * line):
            tolerated = error
    return max(line, tolerated)


def _divides(line: Line, measured: Measured) -> bool:
    return len({each.worst > line.allowance for each in measured}) == 2


def _relative_error(differences: Sequence[Difference]) -> float:
    """1 where there is no measure, as for a NaN or a shape."""
    return max((each.rel_error or 1.0 for each in differences if each.exceeds()), default=0.0)


def _subject(difference: Difference) -> Subject:
    """A baseline is one thing, whichever of its versions was taken."""
    return difference.output, difference.against.partition("'s ")[0]
