"""Recognises numbers that are themselves rounding errors. They change severalfold with the order of a sum."""

import math
import re

from bisect_env.compare.criteria import FLOAT32_RTOL

_LARGEST_RESIDUE = 2e-5
_SAME_SIZE = 10
_ERROR_WORDS = re.compile(
    r"(?i)(?<![a-z])(?:max|abs|rel|mean)*"
    r"(?:diff(?:erence)?|err(?:or)?|gap|delta|resid(?:ual)?|mismatch|deviation|discrepancy|mae|rmse)s?(?![a-z])"
)


def names_an_error(label: str) -> bool:
    """Such as `max diff` or `abs_error`."""
    return bool(_ERROR_WORDS.search(label))


def are_alike(one: float, other: float, rtol: float) -> bool:
    """Whether errors of these two sizes are the same rounding.

    A float64 may hold the error of float32 work. So it may be that large, unless it has jumped.
    """
    low, high = sorted((one, other))
    return high < rtol or high < min(FLOAT32_RTOL, _SAME_SIZE * low)


def is_residue(value: float, unit: float = 0.0) -> bool:
    """Whether `value`, known to within `unit`, is what subtracting two nearly equal floats leaves.

    That is zero, or a few times a tiny power of two, such as 1.1920929e-07. Other small numbers are results.
    """
    if not 0 < abs(value) < _LARGEST_RESIDUE or unit > abs(value) / 50:
        return value == 0
    mantissa, exponent = math.frexp(abs(value))
    nearest = math.ldexp(round(mantissa * 16) / 16, exponent)
    return exponent > -64 and abs(abs(value) - nearest) <= unit * 0.51
