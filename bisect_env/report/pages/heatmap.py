"""A heat map of where two arrays differ. They are read a chunk at a time, and never as pickles."""

import contextlib
import math
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from bisect_env.model.finding import Difference
from bisect_env.report import phrases

Stored = tuple[Path, int]
"""An .npz file, and the position of an array in it."""

_ROWS, _COLUMNS = 40, 64
_CHUNK = 1 << 18
_MOST_READ = 1 << 25
_LONGEST_AXIS_LISTED = 1 << 20
_SHADES = 3
_HEADERS = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}


@dataclass(frozen=True)
class Heatmap:
    shape: tuple[int, ...]
    rows: int
    columns: int
    cells: Sequence[tuple[int, int, int]]
    """Row, column and shade of those that differ. The darkest shade is the highest."""
    example: tuple[int, int] | None
    """The cell of the element that the difference names."""
    shades: Sequence[tuple[int, str]]
    down: str
    across: str
    per_cell: int
    axes: Sequence[str]
    """For each axis, the indices at which something differs."""
    partial: int | None
    """How many values were read, if not all."""


def heatmap(expected: Stored, actual: Stored, difference: Difference) -> Heatmap | None:
    """Returns None for a single number or unlike shapes. Raises what numpy and zipfile do for a damaged file."""
    with _opened(expected) as (left, shape, left_type), _opened(actual) as (right, other, right_type):
        size = math.prod(shape)
        if shape != other or size < 2:
            return None
        long = [axis for axis, length in enumerate(shape) if length > 1]
        width = shape[long[-1]]
        height = size // width
        errors = np.zeros((min(height, _ROWS), min(width, _COLUMNS)))
        seen = {axis: np.zeros(shape[axis], bool) for axis in long if shape[axis] <= _LONGEST_AXIS_LISTED}

        def cell(flat: Any) -> tuple[Any, Any]:
            return flat // width * errors.shape[0] // height, flat % width * errors.shape[1] // width

        for start in range(0, min(size, _MOST_READ), _CHUNK):
            count = min(_CHUNK, size - start)
            error = _errors(_read(left, left_type, count), _read(right, right_type, count), difference)
            wrong = np.flatnonzero(error)
            np.maximum.at(errors, cell(wrong + start), error[wrong])
            for axis, marks in seen.items():
                marks[(wrong + start) // math.prod(shape[axis + 1 :]) % shape[axis]] = True
    if not errors.any():
        return None
    named = len(difference.index) == len(shape)
    row, column = cell(int(np.ravel_multi_index(difference.index, shape))) if named else (0, 0)
    cells, shades = _shaded(errors)
    return Heatmap(
        shape=shape,
        rows=errors.shape[0],
        columns=errors.shape[1],
        cells=cells,
        example=(row, column) if named else None,
        shades=shades,
        down=_axes_in_words(long[:-1], height),
        across=_axes_in_words(long[-1:], width),
        per_cell=math.ceil(height / errors.shape[0]) * math.ceil(width / errors.shape[1]),
        axes=[f"Axis {axis}: {_indices(marks)}" for axis, marks in seen.items()],
        partial=_MOST_READ if size > _MOST_READ else None,
    )


@contextlib.contextmanager
def _opened(stored: Stored) -> Iterator[tuple[IO[bytes], tuple[int, ...], np.dtype[Any]]]:
    with zipfile.ZipFile(stored[0]) as archive, archive.open(f"arr_{stored[1]}.npy") as stream:
        shape, by_columns, dtype = _HEADERS[np.lib.format.read_magic(stream)[0]](stream)
        if by_columns or dtype.kind not in "biufc":
            raise ValueError("not a plain array of numbers")
        yield stream, shape, dtype


def _read(stream: IO[bytes], dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    return np.frombuffer(stream.read(count * dtype.itemsize), dtype, count)


def _errors(left: NDArray[Any], right: NDArray[Any], difference: Difference) -> NDArray[np.float64]:
    """Zero within the tolerance, and infinite where one side is not finite."""
    with np.errstate(all="ignore"):
        wide = np.result_type(left, right, np.float64)
        error = np.nan_to_num(abs(left.astype(wide) - right.astype(wide)).astype(float), nan=np.inf, posinf=np.inf)
        same = (left == right) | (np.isnan(left) & np.isnan(right))
        if difference.kind == "nan":
            return np.where(same | np.isfinite(error), 0, error)
        if difference.excess is None:  # integers too large for a float to tell apart still differ
            return np.where(same, 0, np.maximum(error, 1))
        # The tolerance where the error is worst. Elsewhere it is the same, but for elements that dwarf the rest.
        allowed = abs(complex(difference.actual) - complex(difference.expected)) / difference.excess
        return np.where(same | (error <= allowed), 0, error)


def _shaded(errors: NDArray[np.float64]) -> tuple[list[tuple[int, int, int]], list[tuple[int, str]]]:
    """A shade to each factor of ten below the largest error, and one more for what is not finite."""
    largest = float(errors.max(where=np.isfinite(errors), initial=0))
    limits = [largest / 10**power for power in range(_SHADES - 1, 0, -1)]
    shade = np.where(np.isfinite(errors), np.digitize(errors, limits, right=True) + 1, _SHADES + 1)
    cells = [(int(row), int(column), int(shade[row, column])) for row, column in np.argwhere(errors)]
    words = [*(f"up to {limit:.2g}" for limit in (*limits, largest)), "NaN or infinite"]
    return cells, [(each, words[each - 1]) for each in sorted({each for _, _, each in cells})]


def _axes_in_words(axes: Sequence[int], length: int) -> str:
    if len(axes) > 1:
        return f"axes {', '.join(map(str, axes))} in order, {length} rows"
    return f"axis {axes[0]}, 0 to {length - 1}" if axes else ""


def _indices(marks: NDArray[np.bool_]) -> str:
    if marks.all():
        return f"at all {marks.size} indices"
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2)
    spans = [f"{start}" if end == start + 1 else f"{start} to {end - 1}" for start, end in edges]
    return f"at {int(marks.sum())} of {marks.size} indices: {phrases.listed(spans)}"
