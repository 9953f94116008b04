"""The `metric` symptom: reads the cost that `--metric` names from each run, and marks the slow versions."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bisect_env.compare import cost_steps, numbers, patterns, text
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.reading import Reading
from bisect_env.model.run import Output, Run, Sample

ModeCosts = Mapping[str, float]
"""One sample's cost for each mode, by the mode's label."""
_UNITS = {"time": " s", "memory": " MiB"}


class NoCost(Exception):
    """The run does not give the metric, and why."""


def cost(run: Run, criteria: Criteria, read: Read) -> float:
    """Raises NoCost."""
    if criteria.metric == "time":
        return run.seconds
    if criteria.metric == "memory":
        return run.peak_memory / (1 << 20)
    if output := next((output for output in run.outputs if output.name == criteria.metric), None):
        return _returned(run, output, read)
    if pattern := criteria.metric_pattern:
        return _printed(bytes(read(run.stdout)).decode(errors="replace"), pattern)
    returned = ", ".join(output.name for output in run.outputs[:10]) or "nothing"
    raise NoCost(f"--metric: there is no output '{criteria.metric}' (the probe returned {returned})")


def of_modes(sample: Sample, criteria: Criteria, read: Read) -> ModeCosts:
    """Raises NoCost."""
    return {mode.label: cost(run, criteria, read) for mode, run in zip(sample.modes, sample.runs, strict=True)}


def _returned(run: Run, output: Output, read: Read) -> float:
    values = numbers.array(run, output, read)
    if output.dtype == "text" or values.dtype.kind not in "iuf" or not values.size:
        raise NoCost(f"--metric: the output '{output.name}' is not a number")
    return _checked(float(np.median(values)), smallest=0.0 if values.dtype.kind == "f" else 1.0)


def _printed(printed: str, pattern: re.Pattern[str]) -> float:
    """The last number that the pattern finds, since earlier ones tend to include warming up."""
    for match in reversed(list(pattern.finditer(patterns.plain(printed)))):
        number = re.sub(r"(?<=\d),(?=\d{3}\b)", "", match[1] or "").strip().rstrip(".")
        try:
            value = float(number)
        except ValueError:
            continue
        return _checked(value, smallest=text.last_digit(number) or 1.0)
    raise NoCost(f"--metric: the probe printed no number that matches '{pattern.pattern}'")


def _checked(value: float, smallest: float) -> float:
    """A zero counts as `smallest`, the least that could be measured: else any other cost is infinitely more."""
    if not (math.isfinite(value) and value >= 0):
        raise NoCost(f"--metric: {value:g} is not a cost")
    return value or smallest


class Metric:
    """Follows each mode's cost along the axis by itself, so that a slow CPU cannot hide a change on the GPU."""

    def __init__(self, samples: Sequence[tuple[int, ModeCosts]], criteria: Criteria) -> None:
        """`samples` pairs each sample's costs with its position."""
        by_mode: dict[str, dict[int, list[float]]] = {}
        for at, costs in samples:
            for mode, amount in costs.items():
                by_mode.setdefault(mode, {}).setdefault(at, []).append(amount)
        self._steps = {mode: cost_steps.find(costs, criteria.ratio) for mode, costs in by_mode.items()}
        self._ratio = criteria.ratio
        self._unit = _UNITS.get(criteria.metric or "", "")

    @property
    def wanted(self) -> set[int]:
        return {at for each in self._steps.values() for at in each.wanted}

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"The metric ranges from {self._amount(each.drift[0])} to {self._amount(each.drift[1])}{self._on(mode)}, "
            f"but in no step of {self._ratio:g} times. A lower --ratio finds the smaller steps."
            for mode, each in self._steps.items()
            if each.drift
        )

    @property
    def doubt(self) -> str | None:
        """Why finding no step would not mean that the cost is unchanged."""
        return self.notes[0].removesuffix(".") if self.notes else None

    def marked(self, at: int, reading: Reading) -> Reading:
        slow = {mode: each.slow[at] for mode, each in self._steps.items() if at in each.slow}
        if not slow or not reading.finished:
            return reading
        evidence = "; ".join(self._evidence(each) + self._on(mode) for mode, each in slow.items())
        levels = tuple(slow[mode].level if mode in slow else 0 for mode in self._steps)
        return replace(
            reading, symptoms={**reading.symptoms, "metric": evidence}, severity={**reading.severity, "metric": levels}
        )

    def _evidence(self, slow: cost_steps.Slow) -> str:
        times = cost_steps.times(slow.cost, slow.against)
        factor = f", {times:.0f} times" if times >= 10 else f", {times:.1f} times"
        return f"median {self._amount(slow.cost)} against {self._amount(slow.against)}{factor if slow.against else ''}"

    def _amount(self, cost: float) -> str:
        return (f"{cost:.0f}" if 100 <= cost < 1e12 else f"{cost:.3g}") + self._unit

    def _on(self, mode: str) -> str:
        return f" ({mode})" if len(self._steps) > 1 else ""
