"""How one column differs between two runs, with what it takes to tell later whether that is noise."""

from dataclasses import dataclass

import numpy as np

from bisect_env.compare import rounding
from bisect_env.compare.numbers import Array
from bisect_env.model.finding import Difference

ALL_ROWS = -1


@dataclass(frozen=True)
class Step:
    difference: Difference
    rows: int = ALL_ROWS
    """A bit for each line of the column that is out of tolerance."""
    size: float = np.inf
    """The largest of the numbers that are."""
    is_rounding: rounding.IsRounding = "no"
    is_an_array: bool = False
    is_a_count: bool = False
    """The column has more lines in one run, so its values were not compared."""


def rows_of(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
