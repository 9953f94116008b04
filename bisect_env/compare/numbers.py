"""Compares two arrays of one shape, a chunk at a time, so that memory does not follow their size."""

import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisect_env.model.finding import Difference
from bisect_env.model.run import Output, Run

Array = NDArray[Any]
CHUNK = 1 << 19
HUGE = 100
"""An element this many times the lower quartile does not set the scale for the others."""
LARGEST_EXCESS = 1e300
"""Keeps errors finite."""


@dataclass(frozen=True)
class Tolerance:
    rtol: float = 0.0
    atol: float = 0.0
    slack: Array | None = None
    """A further absolute amount for each element, such as its last printed digit."""
    share: float = 1.0
    """How much of the array's scale holds for its small elements. Less than all where they are numbers of their own."""


@dataclass(frozen=True)
class Compared:
    difference: Difference
    beyond: Array | None
    """Which elements are out of tolerance, unless the arrays are longer than a chunk."""


def compare_exact(name: str, expected: Array, actual: Array) -> Compared | None:
    count, where, largest, wrong = 0, 0, -1.0, None
    for start, left, right in _chunks(expected, actual):
        wrong = left != right
        errors = np.where(wrong, abs(_finite(left) - _finite(right)), -1)
        if errors.max() > largest:
            where, largest = start + int(errors.argmax()), float(errors.max())
        count += int(wrong.sum())
    if not count:
        return None
    return _compared(replace(_difference_at(name, expected, actual, where), count=count, abs_error=largest), wrong)


def compare_close(name: str, expected: Array, actual: Array, tolerance: Tolerance) -> Compared | None:
    """None when equal; else the difference, which may well be within the tolerance."""
    with np.errstate(all="ignore"):
        return _compare_non_finite(name, expected, actual) or _compare_finite(name, expected, actual, tolerance)


def _compared(difference: Difference, last_chunk: Array | None) -> Compared:
    return Compared(difference, last_chunk if difference.size <= CHUNK else None)


def _compare_non_finite(name: str, expected: Array, actual: Array) -> Compared | None:
    count, first = 0, 0
    for start, left, right in _chunks(expected, actual):
        same = (left == right) | (np.isnan(left) & np.isnan(right)) | (np.isfinite(left) & np.isfinite(right))
        if not count and not same.all():
            first = start + int(np.argmin(same))
        count += int(same.size - same.sum())
    if not count:
        return None
    return _compared(replace(_difference_at(name, expected, actual, first), kind="nan", count=count), ~same)


def _compare_finite(name: str, expected: Array, actual: Array, tolerance: Tolerance) -> Compared | None:
    scale, largest = _scales(expected, actual)
    # Beside one huge element, what cancelled to zero is noise of that element's size. Only small values can be that.
    near_zero = tolerance.rtol * tolerance.share * min(largest / 50, 20)
    worst, where, abs_error, rel_error, count = 0.0, 0, 0.0, 0.0, 0
    for start, left, right in _chunks(expected, actual):
        left, right = _finite(left), _finite(right)
        error, size = np.minimum(abs(left - right), LARGEST_EXCESS), np.maximum(abs(left), abs(right))
        shared = scale if tolerance.share == 1 else tolerance.share * np.minimum(scale, np.maximum(HUGE * size, 1))
        scales = np.maximum(size, shared)
        allowed = tolerance.rtol * scales + tolerance.atol
        allowed += np.where(size < near_zero, 2 * near_zero, 0)
        if tolerance.slack is not None:
            allowed += tolerance.slack[start : start + CHUNK]
        excess = np.where(error > 0, np.minimum(error / allowed, LARGEST_EXCESS), 0)
        count += int((excess > 1).sum())
        abs_error = max(abs_error, float(error.max()))
        if excess.max() > worst:
            at = int(excess.argmax())
            worst, where, rel_error = float(excess[at]), start + at, float(error[at] / scales[at])
    if not worst:
        return None
    found = _difference_at(name, expected, actual, where)
    return _compared(replace(found, excess=worst, abs_error=abs_error, rel_error=rel_error, count=count), excess > 1)


def _scales(expected: Array, actual: Array) -> tuple[float, float]:
    """The largest magnitude among ordinary elements, and among all.

    Elements up to 1 are always ordinary, or the zeros of an identity matrix would set the scale for its noise.
    """
    step = max(1, expected.size // CHUNK) | 1
    spread = [left[-start % step :: step].copy() for start, left, _ in _chunks(expected, expected)]
    sample = abs(_finite(np.concatenate(spread) if spread else expected.ravel()))
    sample = np.unique(sample[sample > 0])  # a mask of -1e9 counts once, even where it fills most of the array
    limit = HUGE * float(sample[(sample.size - 1) // 4]) if sample.size else 0.0
    scale = largest = 0.0
    for _, left, right in _chunks(expected, actual):
        size = np.minimum(abs(_finite(left)), abs(_finite(right)))
        largest = max(largest, float(size.max()))
        scale = max(scale, float(size.max(where=size <= limit, initial=0)))
    return max(scale, min(largest, 1.0)), largest


def _finite(values: Array) -> Array:
    wide = values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)
    return np.where(np.isfinite(wide), wide, 0)


def magnitude(values: Array) -> float:
    """The largest among its finite elements."""
    return max((float(abs(_finite(piece)).max()) for piece in pieces(values)), default=0.0)


def count_not_finite(values: Array) -> int:
    return sum(int((~np.isfinite(piece)).sum()) for piece in pieces(values)) if values.dtype.kind in "fc" else 0


def stored(output: Output, blob: Any) -> Array:
    """`blob` is the buffer that `output` is a slice of."""
    if not output.size:
        return np.zeros(output.shape, output.storage)
    count = output.size // np.dtype(output.storage).itemsize
    return np.frombuffer(blob, output.storage, count, output.offset).reshape(output.shape)


def array(run: Run, output: Output, read: Callable[[str], Any]) -> Array:
    """Something that `run` returned, or wrote to a file."""
    return stored(output, read(run.arrays) if output.size and run.arrays else b"")


def pieces(values: Array) -> Iterator[Array]:
    """The array in flat chunks that are small enough to copy."""
    return (piece for _, piece, _ in _chunks(values, values))


def _chunks(expected: Array, actual: Array) -> Iterator[tuple[int, Array, Array]]:
    left, right = expected.ravel(), actual.ravel()
    for start in range(0, left.size, CHUNK):
        yield start, left[start : start + CHUNK], right[start : start + CHUNK]
        _release(left, right)


def _release(*arrays: Array) -> None:
    """Pages of a mapped file count as this process's memory until they are given back."""
    for owner in arrays:
        while not isinstance(owner, mmap.mmap | None):
            owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)  # type: ignore[assignment]
        if owner is not None:
            owner.madvise(mmap.MADV_DONTNEED)


def _difference_at(name: str, expected: Array, actual: Array, flat_index: int) -> Difference:
    index = tuple(int(part) for part in np.unravel_index(flat_index, expected.shape)) if expected.shape else ()
    return Difference(name, "numbers", str(expected[index]), str(actual[index]), index=index, size=expected.size)
