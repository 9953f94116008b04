"""The `metric` symptom: each leg's cost is followed along the axis by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bisect_env.compare import steps
from bisect_env.compare.reading import Reading

LegCosts = Sequence[tuple[str, float]]
"""One sample's cost for each leg, by the leg's label."""


class Metric:
    def __init__(self, samples: Sequence[tuple[int, LegCosts]], ratio: float, unit: str) -> None:
        """`samples` pairs each with its position."""
        by_leg: dict[str, dict[int, list[float]]] = {}
        for at, costs in samples:
            for leg, cost in costs:
                by_leg.setdefault(leg, {}).setdefault(at, []).append(cost)
        self._steps: Mapping[str, steps.Steps] = {leg: steps.find(costs, ratio) for leg, costs in by_leg.items()}
        self._ratio = ratio
        self._unit = unit

    @property
    def wanted(self) -> set[int]:
        return {at for each in self._steps.values() for at in each.wanted}

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"The metric ranges from {self._amount(each.drift[0])} to {self._amount(each.drift[1])}{self._on(leg)}, "
            f"but in no step of {self._ratio:g} times. A lower --ratio finds the smaller steps."
            for leg, each in self._steps.items()
            if each.drift
        )

    def marked(self, at: int, reading: Reading) -> Reading:
        slow = {leg: each.slow[at] for leg, each in self._steps.items() if at in each.slow}
        if not slow or not reading.finished:
            return reading
        evidence = "; ".join(self._evidence(each) + self._on(leg) for leg, each in slow.items())
        levels = tuple(slow[leg].level if leg in slow else 0 for leg in self._steps)
        return replace(
            reading, symptoms={**reading.symptoms, "metric": evidence}, severity={**reading.severity, "metric": levels}
        )

    def _evidence(self, slow: steps.Slow) -> str:
        times = steps.times(slow.cost, slow.against)
        factor = f", {times:.0f} times" if times >= 10 else f", {times:.1f} times"
        return f"median {self._amount(slow.cost)} against {self._amount(slow.against)}{factor if slow.against else ''}"

    def _amount(self, cost: float) -> str:
        return (f"{cost:.0f}" if 100 <= cost < 1e12 else f"{cost:.3g}") + self._unit

    def _on(self, leg: str) -> str:
        return f" ({leg})" if len(self._steps) > 1 else ""
