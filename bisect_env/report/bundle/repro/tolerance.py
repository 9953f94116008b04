"""A tolerance in the form that maintainers know, `atol + rtol * abs(expected)`, that separates the recorded sides."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bisect_env.compare.criteria import Criteria
from bisect_env.model.finding import Difference

Pair = tuple[Any, Any]
"""What a run gave, and what that is compared with."""
_MARGIN = 2
"""Each side should lie at least this factor away from the tolerance."""


@dataclass(frozen=True)
class Allclose:
    rtol: float = 0.0
    atol: float = 0.0

    def excess(self, got: Any, want: Any) -> float:
        """The largest error, in multiples of the tolerance. Above 1, repro.py fails."""
        if any(side is None or isinstance(side, str) for side in (got, want)):
            return 0.0 if type(got) is type(want) and got == want else math.inf
        if np.shape(got) != np.shape(want):
            return math.inf
        got, want = np.asarray(got) * 1.0, np.asarray(want) * 1.0
        with np.errstate(all="ignore"):
            same = (got == want) | (np.isnan(got) & np.isnan(want))
            ratios = np.abs(got - want.astype(np.result_type(want, float))) / (self.atol + self.rtol * np.abs(want))
        return float(np.where(same, 0, np.where(np.isnan(ratios), np.inf, ratios)).max(initial=0))

    def separates(self, bad: Pair, good: Pair | None) -> bool:
        return self.excess(*bad) > 1 and (good is None or self.excess(*good) < 1)


def between(bad: Pair, good: Pair | None, difference: Difference) -> Allclose:
    """The search's own, moved only where one of the sides would lie too near it."""
    start = _of_the_search(bad[1], difference)
    high, low = start.excess(*bad), start.excess(*good) if good else 0.0
    scale = 1.0
    if math.isfinite(low) and (low > 1 / _MARGIN or 0 < high < _MARGIN):
        scale = min(math.sqrt(max(low, high / _MARGIN**2) * high), max(1.0, low * _MARGIN**2))
    return Allclose(*(float(f"{part * scale:.2g}") for part in (start.rtol, start.atol)))


def _of_the_search(want: Any, difference: Difference) -> Allclose:
    """Worked back from the error and its excess. Where the difference has no size, the default for floats."""
    is_float = not (want is None or isinstance(want, str)) and np.asarray(want).dtype.kind in "fc"
    if is_float and (difference.excess is None or difference.rel_error is None):
        values = np.abs(np.asarray(want))
        rtol = Criteria().rtol_for("float16" if values.dtype == np.float16 else "float32")
        return Allclose(rtol, rtol * float(values.max(where=np.isfinite(values), initial=0)))
    if difference.excess is None:
        return Allclose()
    try:
        gap = abs(complex(difference.expected) - complex(difference.actual))
    except ValueError:
        gap = difference.abs_error or 0.0
    parts = ((difference.rel_error or 0.0) / difference.excess, gap / difference.excess)
    return Allclose(*(part if part > 1e-200 else 0.0 for part in parts))
