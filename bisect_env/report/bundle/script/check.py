"""What repro.py looks at, and what it holds that to."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bisect_env.report.bundle.script.tolerance import Tolerance
from bisect_env.report.bundle.script.words import Spot

Against = Literal["ending", "limit", "reference", "expected", "twin", "repeat"]


@dataclass(frozen=True)
class Check:
    against: Against
    source: Literal["status", "tests", "hang", "stdout", "output", "file", "time", "memory"]
    leg: int = 0
    twin: int = 0
    name: str = ""
    """Of the output, or of the file."""
    reader: Literal["whole", "text", "dtype", "word", "number", "array"] = "whole"
    spot: Spot | None = None
    pattern: str = ""
    """For a number: the last match counts. For an array: its name in an .npz."""
    expected: Any = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    condition: str = ""
    """In Python: when `status`, or a limit's `value`, is bad."""
    sign: str = ""
    """What a failure prints."""
    tests: tuple[str, ...] = ()
    index: tuple[int, ...] = ()
    """Where only one element is known to be right."""
    with_stderr: bool = False
    is_cost: bool = False
    parts: bool = True
    """On the recorded runs, it fails on the bad side alone."""
