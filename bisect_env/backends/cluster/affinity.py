"""Which worker gets a run: one whose node holds the environment, unless waiting for it costs more than fetching."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

P = TypeVar("P", bound="Place")
Packages = frozenset[str]
"""NAME-VERSION of each."""


@dataclass(eq=False)
class Place:
    """A worker, as far as scheduling knows it."""

    node: str
    busy: bool = False
    packages: Packages = frozenset()
    """Those of its latest run."""


@dataclass
class Affinity:
    held: dict[str, set[str]] = field(default_factory=dict)
    """The packages in each node's cache."""
    run_seconds: float = 0.0
    fetch_seconds: float = 0.0
    """This and `run_seconds` are moving averages."""

    def record(self, node: str, packages: Packages, seconds: float, probe_seconds: float) -> None:
        """Learn from a run that took `seconds` in all. Later runs count most: a node's first fetch is its longest."""
        if not self.holds(node, packages):
            self.fetch_seconds = _blend(self.fetch_seconds, max(0.0, seconds - probe_seconds))
            seconds = probe_seconds
        self.run_seconds = _blend(self.run_seconds, seconds)
        self.held.setdefault(node, set()).update(packages)

    def holds(self, node: str, packages: Packages) -> bool:
        return packages <= self.held.get(node, set())

    def patience(self, places: Sequence[Place], packages: Packages, waiting: Mapping[Packages, int]) -> float:
        """For how many seconds a run should wait for a node that holds it, behind those that are `waiting` already."""
        holders = sum(self.holds(place.node, packages) for place in places)
        if not holders:
            return 0.0
        expected_wait = (waiting.get(packages, 0) // holders + 1) * self.run_seconds
        return self.fetch_seconds if expected_wait < self.fetch_seconds else 0.0

    def best(self, places: Sequence[P], packages: Packages, *, patient: bool) -> P | None:
        """The idle worker whose node holds the packages; else is fetching them, holds most of them, or is least busy.

        A `patient` run takes only the first kind.
        """
        busy = [place for place in places if place.busy]
        load = Counter(place.node for place in busy)
        fetching = {place.node for place in busy if place.packages == packages}

        def rank(place: P) -> tuple[bool, bool, int, int]:
            held = packages & self.held.get(place.node, set())
            return held == packages, place.node in fetching, len(held), -load[place.node]

        idle = (place for place in places if not place.busy and (not patient or self.holds(place.node, packages)))
        return max(idle, key=rank, default=None)


def _blend(known: float, new: float) -> float:
    return (known + new) / 2 if known else new
