"""Recognises numbers that are themselves rounding errors. They change severalfold with the order of a sum.

No relative tolerance covers them, since their own size is no scale. But a small number may just as well be a result,
so there are three answers, and `maybe` keeps a search that found nothing else from saying so.
"""

from typing import Literal

import numpy as np

from bisect_env.compare import looks
from bisect_env.compare.criteria import FLOAT32_RTOL
from bisect_env.compare.numbers import Array

IsRounding = Literal["yes", "maybe", "no"]

TINY = FLOAT32_RTOL
"""Nothing larger is taken for a rounding error."""
_FLOAT32_ERRORS, _FLOAT64_ERRORS, _SMALLEST_ERROR = 2e-6, 1e-12, 1e-19
_CANCELLED = 3e-7
"""A few units of float32 at 1: how far the small difference of two ordinary numbers is off."""
_SAME_SIZE = 30


def of_step(label: str, left: Array, right: Array, units: Array | float, *, is_an_array: bool) -> IsRounding:
    """`left` and `right` are the elements that are out of tolerance, known to within `units`."""
    if looks.is_small_by_nature(label):
        return "no"
    sizes = sorted(float(abs(side).max()) for side in (left, right))
    error, is_named = float(abs(left - right).max()), looks.names_an_error(label)
    if error < 0.01 * sizes[1]:
        limit = 3 * _FLOAT32_ERRORS if is_named else _CANCELLED
        return "yes" if not is_an_array and sizes[1] > _FLOAT32_ERRORS and error < limit else "no"
    if not _SMALLEST_ERROR < sizes[1] < TINY:
        return "no"
    residues = np.concatenate([_are_residues(part, units) for side in (left, right) for part in (side.real, side.imag)])
    if residues.all() or sizes[1] < _FLOAT64_ERRORS:
        return "yes"
    if sizes[0] and sizes[1] > 1000 * sizes[0]:  # as when float64 gives way to float32
        return "no"
    if is_named and sizes[1] < _FLOAT32_ERRORS:
        return "yes"
    if is_an_array:
        return _of_scatter(left, right, sizes[1])
    looks_computed = looks.of(label) != "result" and any(float(f"{size:.2g}") != size for size in sizes)
    is_alike = sizes[1] < _FLOAT32_ERRORS and (not sizes[0] or sizes[1] < _SAME_SIZE * sizes[0])
    return "maybe" if is_named or (is_alike and looks_computed) else "no"


def _of_scatter(left: Array, right: Array, size: float) -> IsRounding:
    """The errors of two sums are unrelated, whereas a result that has changed still resembles itself."""
    resemblance = float(abs(np.vdot(left, right))) / max(float(np.linalg.norm(left) * np.linalg.norm(right)), 1e-300)
    if resemblance > 0.99 or size >= _FLOAT32_ERRORS:
        return "no"
    both = np.concatenate([left.real, right.real])
    return "yes" if _are_residues(both[both != 0], 0.0).any() else "maybe"


def _are_residues(values: Array, units: Array | float) -> Array:
    """Marks what subtracting two nearly equal floats leaves: zero, or a few times a tiny power of two."""
    size = abs(values.astype("float64"))
    mantissa, exponent = np.frexp(size)
    nearest = np.ldexp(np.round(mantissa * 16) / 16, exponent)
    found: Array = (size == 0) | ((abs(size - nearest) <= units * 0.51) & (units <= size / 50))
    return found
