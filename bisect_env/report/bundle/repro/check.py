"""What repro.py measures, and what it compares that with."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bisect_env.report.bundle.repro.statements import Statement
from bisect_env.report.bundle.repro.tolerance import Allclose
from bisect_env.report.bundle.repro.words import WordPlace


@dataclass(frozen=True)
class Check:
    against: Literal["ending", "limit", "reference", "expected", "other mode", "repeat"]
    """`ending` and `limit` test one run by itself. The others compare it with `reference()`, with the `expected`
    value, with a run of `other_mode`, or with a further run of the same mode."""
    source: Literal["status", "tests", "hang", "stdout", "stderr", "output", "file", "time", "memory"]
    """What is taken from a run."""
    mode: int = 0
    other_mode: int = 0

    name: str = ""
    """Of the output, or of the file. A file's may have a mark in place of a version."""
    reader: Literal["whole", "dtype", "text", "number", "array", "column", "pixels", "hash"] = "whole"
    """How the source is read. The last four are for a file."""
    word: WordPlace | None = None
    """What is then taken from a text."""
    statement: Statement | None = None
    """It is made to print its objects in full."""
    pattern: str = ""
    """For the reader `number`. The last match counts."""
    member: str = ""
    """The array's name in an .npz, then the field's in a structured array, a table's column or a frame."""
    holds_text: bool = False
    """The items of the array or column are no numbers."""
    index: tuple[int, ...] = ()
    """The one element to compare, where only that is known to be right."""
    with_stderr: bool = False

    expected: Any = None
    tolerance: Allclose = field(default_factory=Allclose)
    condition: str = ""
    """In Python: when an ending's `status`, or a limit's `value`, is bad."""
    error_text: str = ""
    """What a run that ends badly must also have printed."""
    tests: tuple[str, ...] = ()
    is_cost: bool = False

    separates: bool = True
    """On the recorded runs, it fails on the bad side alone."""
