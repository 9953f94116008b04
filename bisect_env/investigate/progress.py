"""What a search tells whoever is watching, and what it may spend."""

import threading
import time
from collections.abc import Collection, Sequence
from typing import Protocol

from bisect_env.errors import BisectEnvError
from bisect_env.model.codec import digest
from bisect_env.model.finding import Verdict
from bisect_env.model.run import Setup
from bisect_env.settings.schema import Settings


class Watcher(Protocol):
    def say(self, text: str) -> None:
        """One line, to keep."""

    def show(self, versions: Sequence[Verdict], running: Collection[str], seconds_left: float | None) -> None:
        """The state of the axis that is being searched."""

    def doing(self, text: str) -> None:
        """What is going on, until the next call of this or of `show`."""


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
