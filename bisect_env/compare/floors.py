"""Where to draw the line for an error that is measured inside each environment (against a reference, or a twin)."""

from collections.abc import Sequence
from dataclasses import dataclass

from bisect_env.compare.results import worst
from bisect_env.model.finding import Difference

JUMP = 10
CLEAR_STEP = 2
"""An error that is not this many times a tolerated one is the same rounding, whichever side of the line it fell."""
LARGEST_FLOOR = 1e-2
"""A relative error above this is a wrong answer, not a loss of precision."""


@dataclass(frozen=True)
class Line:
    allowance: float = 1.0
    """In units of the tolerance. An error above it is a symptom."""
    noise: float = 1.0
    """What two versions may differ by, given the error that they all have."""
    floor: float | None = None
    """The relative error that even the best version has, if that is beyond the tolerance."""


def draw(measured: Sequence[Sequence[Difference]], *, strict: bool) -> Line:
    """`measured` has one entry a sample. `strict`: the user chose the tolerance, so it is not stretched."""
    if not measured:
        return Line()
    errors = sorted(worst(differences) for differences in measured)
    if errors[0] <= 1:
        return Line(1.0 if strict else _past_near_misses(errors, 1.0))
    best = min(measured, key=worst)
    floor = max(1.0 if each.excess is None else each.rel_error or 0.0 for each in best if each.exceeds())
    if floor > LARGEST_FLOOR:
        return Line()
    raised = _past_near_misses(errors, JUMP * errors[0])
    return Line(raised if errors[-1] > raised else 1.0, raised, floor)


def _past_near_misses(errors: Sequence[float], line: float) -> float:
    tolerated = max(error for error in errors if error <= line)
    return max([line, *(error for error in errors if error <= CLEAR_STEP * tolerated)])
