"""Made-up ranges of versions with a known answer, for the search's simulation."""

import random
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from bisect_env.search import Seen

Gap = tuple[int, int]
Shape = Literal["regression", "fix", "window", "everywhere"]
Labels = Literal["none", "ends", "bad"]
"""What the user states: nothing, a good and a bad end, or one faulty version anywhere."""
BUILD_COST = 12


@dataclass(frozen=True)
class Scenario:
    rate: float
    background: float = 0.0
    sizes: tuple[int, int] = (64, 64)
    shape: Shape = "regression"
    symptom: Literal["crash", "one wrong value", "new wrong values"] = "crash"
    spread: float = 0.0
    """Sigma of the log-normal factor on each version's rate."""
    up_to: float | None = None
    """Each version draws its rate evenly between `rate` and this."""
    later_rate: float | None = None
    """The rate from some later version on."""
    block: int = 0
    """How many neighbouring versions are untestable."""
    other_change: bool = False
    """The usual result also changes, for good, somewhere."""
    labels: Labels = "none"
    """The table of long ranges sets this for each of its columns."""
    min_rate: float = 0.2
    confidence: float = 0.95
    trials: int = 200


@dataclass
class World:
    scenario: Scenario
    chance: random.Random
    faulty: range
    rates: list[float]
    untestable: range
    changes_at: int
    tries: Counter[int] = field(default_factory=Counter)

    @property
    def size(self) -> int:
        return len(self.rates)

    @property
    def runs(self) -> int:
        return sum(times for position, times in self.tries.items() if position not in self.untestable)

    @property
    def cost(self) -> int:
        return BUILD_COST * len(self.tries) + self.runs

    def run(self, position: int) -> Seen | None:
        self.tries[position] += 1
        if position in self.untestable:
            return None
        if self.chance.random() >= self.rates[position]:
            return Seen(int(position >= self.changes_at))
        if self.scenario.symptom == "crash":
            return Seen(2, bad=True)
        return Seen(2 if self.scenario.symptom == "one wrong value" else 2 + self.tries.total())

    def gap_at(self, first: int) -> Gap:
        """The testable neighbours of a change between `first - 1` and `first`."""
        before = self.untestable.start - 1 if first - 1 in self.untestable else first - 1
        return before, self.untestable.stop if first in self.untestable else first

    def fault_edges(self) -> dict[Gap, str]:
        """Each edge of the fault, with its bad side."""
        edges = ((self.faulty.start, "after"), (self.faulty.stop, "before"))
        return {self.gap_at(first): side for first, side in edges if 0 < first < self.size}

    def gaps(self) -> set[Gap]:
        """A change of the usual result cannot be seen between two versions that never give it."""
        visible = self.scenario.other_change and min(self.rates[self.changes_at - 1 : self.changes_at + 1]) < 1
        return {*self.fault_edges(), *([self.gap_at(self.changes_at)] if visible else [])}


def make_world(scenario: Scenario, seed: int) -> World:
    chance = random.Random(seed)
    size = chance.randint(*scenario.sizes)
    faulty = _faulty(scenario, size, chance)
    later = chance.randint(faulty.start + 1, max(faulty.start + 1, size - 1))
    rates = [scenario.background] * size
    for position in faulty:
        rate = scenario.later_rate if scenario.later_rate and position >= later else scenario.rate
        rate = chance.uniform(rate, scenario.up_to or rate)
        rates[position] = min(1.0, rate * chance.lognormvariate(0, scenario.spread))
    block = chance.randint(1, size - 1 - scenario.block)
    changes_at = chance.randint(1, size - 1) if scenario.other_change else size
    return World(scenario, chance, faulty, rates, range(block, block + scenario.block), changes_at)


def _faulty(scenario: Scenario, size: int, chance: random.Random) -> range:
    if scenario.shape == "window":
        return range(*sorted(chance.sample(range(1, size), 2)))
    first = chance.randint(1, size - 1)
    return {"regression": range(first, size), "fix": range(first), "everywhere": range(size)}[scenario.shape]
