"""What a search tells whoever is watching, and what it may spend."""

import math
import threading
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Protocol

from bisect_env.errors import BisectEnvError
from bisect_env.model.codec import digest
from bisect_env.model.finding import Verdict
from bisect_env.model.run import Setup
from bisect_env.search import Goal, History, conclude
from bisect_env.settings.schema import Settings

_CONFIRMING_RUNS = 8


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

    def seconds_left(self, history: History, goal: Goal, width: int) -> float | None:
        """Bisection where a change is known; else every version, which is the most that it can take."""
        if not self.builds:
            return None
        edges = conclude(history, goal).edges
        builds: float = history.size - len(history.runs) - len(history.untestable)
        if edges and not goal.every:
            builds = sum(math.log2(len(edge.untested) + 1) for edge in edges)
        done = sum(edge.count_before.runs + edge.count_after.runs - 2 for edge in edges if not edge.untested)
        reruns = max(1, _CONFIRMING_RUNS * max(len(edges), 1) - done)
        return (builds * fmean(self.builds) + reruns * fmean(self.reruns or self.builds)) / width


class OutOfBudget(BisectEnvError):
    pass


class Budget:
    """Stored environments count as well, so a command always reaches the same point, and a larger budget goes on."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._began = time.monotonic()
        self._built: set[str] = set()
        self._mutex = threading.Lock()

    @property
    def builds(self) -> int:
        return len(self._built)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def count(self, setup: Setup) -> None:
        self._built.add(_environment(setup))

    def refund(self, setup: Setup) -> None:
        self._built.discard(_environment(setup))

    def spend(self, setup: Setup | None) -> None:
        """Ask leave for a run. None: in an environment that is counted already."""
        most_builds, most_time = self._settings.max_builds, self._settings.max_time
        if most_time is not None and self.seconds >= most_time:
            raise OutOfBudget(f"--max-time {most_time:g} ran out")
        with self._mutex:
            if setup and _environment(setup) not in self._built:
                if most_builds is not None and self.builds >= most_builds:
                    raise OutOfBudget(f"--max-builds {most_builds} ran out")
                self.count(setup)


def _environment(setup: Setup) -> str:
    return digest(setup.lock.key, setup.env)
