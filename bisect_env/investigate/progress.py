"""What a search shows while it runs."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Protocol

from bisect_env.investigate.evidence import Evidence
from bisect_env.model.finding import Verdict


class Watcher(Protocol):
    def say(self, text: str) -> None:
        """One line, to keep."""

    def show(self, versions: Sequence[Verdict], running: Collection[str], seconds_left: float | None) -> None:
        """The state of the axis that is being searched."""

    def doing(self, text: str) -> None:
        """What is going on, until the next call of this or of `show`."""


@dataclass(frozen=True)
class Pace:
    """The seconds that each step took."""

    builds: list[float] = field(default_factory=list)
    reruns: list[float] = field(default_factory=list)

    def seconds_left(self, evidence: Evidence, width: int) -> float | None:
        """Bisection where a change is known; else every version, which is the most that it can take."""
        if not self.builds:
            return None
        history, edges = evidence.history, evidence.conclusion.edges
        builds: float = history.size - len(history.runs) - len(history.untestable)
        if edges and not evidence.goal.every:
            builds = sum(math.log2(len(edge.untested) + 1) for edge in edges)
        done = sum(edge.count_before.runs + edge.count_after.runs - 2 for edge in edges if not edge.untested)
        reruns = max(1, 2 * evidence.goal.clean_runs() * max(len(edges), 1) - done)
        return (builds * fmean(self.builds) + reruns * fmean(self.reruns or self.builds)) / width
