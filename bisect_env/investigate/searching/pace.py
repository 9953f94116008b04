"""Estimates how long a search still has to go."""

import math
from dataclasses import dataclass, field
from statistics import fmean

from bisect_env.investigate.judging.evidence import Evidence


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
