"""What the search is told and what it answers. Versions are positions, 0 (oldest) to size - 1."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

BadSide = Literal["before", "after"] | None


@dataclass(frozen=True)
class Seen:
    """One run. Runs share a group when they gave the same result."""

    group: int
    bad: bool | None = None
    """True for a symptom that needs no baseline (a crash), False for a result known to be right, else None."""


@dataclass(frozen=True)
class History:
    size: int
    runs: Mapping[int, Sequence[Seen]] = field(default_factory=dict)
    untestable: frozenset[int] = frozenset()
    """Tried, and no evidence either way. Disjoint from `runs`."""


@dataclass(frozen=True)
class Goal:
    good: int | None = None
    """The end that the user calls good: 0 or size - 1."""
    bad: int | None = None
    """The version that the user calls bad. It may lie anywhere, and both sides of it are searched."""
    every: bool = False
    """Test every version, as `sweep` does."""
    confidence: float = 0.95
    min_rate: float = 0.2
    build_cost: float = 12.0
    """A build, in runs. It steers the order of runs and never the stop rule, so a finished search stays finished."""

    def __post_init__(self) -> None:
        if not (0 < self.confidence < 1 and 0 < self.min_rate <= 1):
            raise ValueError(f"confidence must be in (0, 1) and min_rate in (0, 1]: {self}")

    @property
    def bad_end_is_older(self) -> bool:
        return self.bad == 0 or (self.bad is None and bool(self.good))

    def clean_runs(self, caution: float = 1) -> int:
        """How many clean runs exclude a fault at `min_rate`, with the allowed error divided by `caution`."""
        if self.min_rate >= 1:
            return 1
        return max(1, math.ceil(math.log((1 - self.confidence) / caution) / math.log(1 - self.min_rate)))

    @property
    def runs_to_clear_bad_end(self) -> int:
        """The user has seen it fail, so it gets more runs than other versions before it is called clean."""
        return self.clean_runs(caution=4)


@dataclass(frozen=True)
class Count:
    hits: int
    runs: int


@dataclass(frozen=True)
class Edge:
    """A change between two tested versions."""

    before: int
    after: int
    bad_side: BadSide
    """None when nothing says which side is right, or both are wrong."""
    confidence: float
    untestable: tuple[int, ...] = ()
    untested: tuple[int, ...] = ()
    """Versions in between that could still be tested; empty once the search has finished."""
    flaky: bool = False
    count_before: Count = Count(0, 0)
    count_after: Count = Count(0, 0)

    @property
    def bad(self) -> int:
        """Where nothing says which side is right, the newer."""
        return self.before if self.bad_side == "before" else self.after

    @property
    def good(self) -> int:
        return self.after if self.bad_side == "before" else self.before


class Doubt(StrEnum):
    """Why a search is inconclusive."""

    NOTHING_TESTABLE = "nothing-testable"
    BAD_NOT_REPRODUCED = "bad-not-reproduced"
    GOOD_UNTESTABLE = "good-untestable"
    TOO_NOISY = "too-noisy"
    UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Conclusion:
    outcome: Literal["found", "none", "everywhere", "inconclusive"]
    edges: tuple[Edge, ...] = ()
    doubt: Doubt | None = None
