"""Compares two arrays by the tolerance that their dtype, their digits and the user's flags give."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bisect_env.compare import numbers, rounding, text
from bisect_env.compare.criteria import FLOAT32_RTOL, Criteria
from bisect_env.compare.numbers import Array, Compared, Tolerance
from bisect_env.compare.step import Step
from bisect_env.compare.text import Values
from bisect_env.model.finding import Difference
from bisect_env.model.run import Output

OWN_SCALES = 0.02
"""Numbers of several kinds share just enough of a scale for what has cancelled to nearly nothing."""
_SAME_TYPES = ({"float", "int"}, {"float", "float64"}, {"int", "int64"}, {"complex", "complex128"})
_SMALL = 1 << 20
"""Up to this many bytes, arrays are first tested for being identical."""
_FEWEST_OF_EACH_SIGN = 4
_FEWEST_UNITS, _FEWEST_UNITS_OF_AN_OBJECT = 1000, 10_000
"""Rounding noise turns a last digit only by chance, which grows with the digits: not 93.1 into 93.2."""


def compare_outputs(
    wanted: Output, got: Output, left: Array, right: Array, criteria: Criteria, *, same_dtype: bool = True
) -> Step | None:
    """Compares two values that were returned or written. Text is left to other columns, which go line by line."""
    name, dtypes = wanted.name, {wanted.dtype, got.dtype}
    if dtypes == {"text"}:
        return None
    if "text" in dtypes or (same_dtype and len(dtypes) > 1 and dtypes not in _SAME_TYPES):
        return Step(Difference(name, "dtype", wanted.dtype, got.dtype))
    is_mixed = wanted.mixed or got.mixed
    if is_mixed and not wanted.file and left.shape == right.shape and not criteria.has_own_tolerance(name):
        whole = (left == np.round(left.real)) & (right == np.round(right.real)) & (abs(left) < 2**53)
        if found := numbers.compare_exact(name, np.where(whole, left, 0), np.where(whole, right, 0)):
            return Step(found.difference)
    unit = min(filter(None, (wanted.unit, got.unit)), default=0.0) * (1 + 1e-9)
    slack = unit if unit and numbers.magnitude(left) * left.size >= _FEWEST_UNITS * unit else 0.0
    tolerance = Tolerance(atol=slack, share=OWN_SCALES if is_mixed else 1.0)
    return _compare(name, name, Values(left, wanted.dtype), Values(right, got.dtype), criteria, tolerance)


def compare_printed(output: str, label: str, left: Values, right: Values, criteria: Criteria) -> Step | None:
    """A printed float64 has the tolerance of a Python float: it shows eight digits, and its dtype is seldom chosen."""
    if not (left.words and right.words and left.array.shape == right.array.shape):
        return _compare(output, label, _as_printed(left), _as_printed(right), criteria, Tolerance())
    tolerance = Tolerance(share=OWN_SCALES if _is_a_list(left.words) or _is_a_list(right.words) else 1.0)
    step, _ = compare_words(output, label, left.words, right.words, criteria, tolerance)
    if step is None:
        return None
    index = tuple(map(int, np.unravel_index(step.difference.index[0], left.array.shape)))
    return replace(step, difference=replace(step.difference, index=index))


def _is_a_list(words: Sequence[str]) -> bool:
    """A Python list may hold unrelated numbers. An array's text gives all of its own in one notation."""
    return any(word.startswith(text.EXACT) for word in words) or len({"e" in word for word in words}) > 1


def _as_printed(values: Values) -> Values:
    return replace(values, dtype="float") if values.dtype in ("float64", "complex128") else values


def compare_words(
    output: str, label: str, left: Sequence[str], right: Sequence[str], criteria: Criteria, tolerance: Tolerance
) -> tuple[Step | None, Array]:
    """Of as many numbers as they were written: integers exactly, and decimals also by their last digit.

    Also gives which of them are out of tolerance.
    """
    lefts, rights, own = text.floats(left), text.floats(right), criteria.for_output(output)
    differing = [at for at, pair in enumerate(zip(left, right, strict=True)) if pair[0] != pair[1]]
    whole, units = np.zeros(len(left), bool), np.zeros(len(left))
    for at in differing:
        whole[at] = text.is_integer(left[at]) and text.is_integer(right[at]) and not criteria.has_own_tolerance(output)
        units[at] = min(filter(None, map(text.last_digit, (left[at], right[at]))), default=0.0)
    rtol = own.rtol_for("float32")
    slack = units * (1 + 1e-9) * bool(rtol and _may_turn_by_chance(left, lefts, rights, units))
    tolerance = replace(tolerance, rtol=rtol, atol=tolerance.atol * bool(rtol) + (own.atol or 0.0), slack=slack)
    if min((lefts < 0).sum(), (lefts > 0).sum()) >= _FEWEST_OF_EACH_SIGN:  # the small ones are what has cancelled
        tolerance = replace(tolerance, share=1.0)
    found = numbers.compare_close(output, lefts, np.where(whole, lefts, rights), tolerance)
    beyond = whole | (
        found.beyond if found and found.beyond is not None else bool(found and found.difference.exceeds())
    )
    if whole.any() and not (found and found.difference.kind == "nan"):
        with np.errstate(all="ignore"):
            errors = np.nan_to_num(abs(lefts - rights))
        at = int(np.where(beyond, errors, -1).argmax())
        exact = Difference(output, "numbers", "", "", abs_error=float(errors[at]), index=(at,), size=len(left))
        step: Step | None = Step(replace(exact, count=int(beyond.sum())))
    else:
        step = (
            _judged(found, label, lefts, rights, units, criteria, is_an_array=tolerance.share == 1) if found else None
        )
    if step is None:
        return None, beyond
    shown = (side[step.difference.index[0]].lstrip(text.EXACT) for side in (left, right))
    return replace(step, difference=replace(step.difference, expected=next(shown), actual=next(shown))), beyond


def _may_turn_by_chance(words: Sequence[str], left: Array, right: Array, units: Array) -> bool:
    """Whether rounding noise could explain a difference of one unit in the last digit."""
    if not units.any():
        return False
    turned, unit = int((units > 0).sum()), float(units[units > 0].min())
    fewest = _FEWEST_UNITS_OF_AN_OBJECT if words[int(units.argmax())].startswith(text.EXACT) else _FEWEST_UNITS
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(np.minimum(abs(left), abs(right)), posinf=0)
        return bool(sizes.sum() / unit >= fewest * turned**2 or sizes.mean() / unit >= _FEWEST_UNITS_OF_AN_OBJECT)


def _compare(output: str, label: str, one: Values, other: Values, criteria: Criteria, base: Tolerance) -> Step | None:
    left, right = one.array, other.array
    if left.shape != right.shape:
        return Step(Difference(output, "shape", str(left.shape), str(right.shape)))
    if left.dtype == right.dtype and left.nbytes <= _SMALL and left.tobytes() == right.tobytes():
        return None
    inexact = [side.dtype for side in (one, other) if side.array.dtype.kind in "fc"]
    if not inexact and not criteria.has_own_tolerance(output):
        found = numbers.compare_exact(output, left, right)
        return Step(found.difference, is_an_array=left.size > 1) if found else None
    own = criteria.for_output(output)
    rtol = own.rtol_for(*inexact or ["float64"])
    tolerance = replace(base, rtol=rtol, atol=base.atol * bool(rtol) + (own.atol or 0.0))
    found = numbers.compare_close(output, left, right, tolerance)
    if found is None:
        return None
    is_an_array = bool(left.shape) and base.share == 1
    step = _judged(found, label, left, right, np.zeros(1), criteria, is_an_array=is_an_array or rtol < FLOAT32_RTOL)
    return replace(step, is_an_array=is_an_array)


def _judged(
    found: Compared, label: str, left: Array, right: Array, units: Array, criteria: Criteria, *, is_an_array: bool
) -> Step:
    """With how large the numbers that differ are, and whether they are only rounding errors."""
    if found.difference.kind != "numbers" or not found.difference.exceeds():
        return Step(found.difference)
    if found.beyond is None:  # the element that is furthest out stands for the rest
        ends = [numbers.magnitude(left), numbers.magnitude(right)]
        chosen = [np.append(side[found.difference.index], end) for side, end in zip((left, right), ends, strict=True)]
    else:
        chosen = [side.ravel()[found.beyond] for side in (left, right)]
    chosen = [side.astype("complex128" if side.dtype.kind == "c" else "float64") for side in chosen]
    own_units = units[found.beyond] if units.size > 1 and found.beyond is not None else units[0]
    with np.errstate(all="ignore"):
        verdict = (
            "no"
            if criteria.strict
            else rounding.of_step(label, chosen[0], chosen[1], own_units, is_an_array=is_an_array)
        )
    return Step(found.difference, size=max(map(numbers.magnitude, chosen)), is_rounding=verdict)
