"""Measures the errors that one sample shows by itself, by comparing each run with its twins.

A twin is what a run should equal: the same run on the CPU, in the first variant or in a second process; the result
of `reference()`; or the run on another machine that `--baseline` holds.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

from bisect_env.compare import floors
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.results import Mask, Results, worst
from bisect_env.model.finding import Difference, Symptom
from bisect_env.model.run import Expected, Run, Sample

ErrorsBySymptom = Mapping[Symptom, floors.Errors]


@dataclass(frozen=True)
class Drawn:
    """The parts of a result that follow from random numbers, which two runs drew differently."""

    generators: tuple[str, ...]
    mask: Mask


class Twins:
    def __init__(self, criteria: Criteria, results: Results) -> None:
        self._criteria = criteria
        self._results = results
        self._from_reference: dict[int, list[Difference]] = {}
        self._near: dict[int, frozenset[str]] = {}
        self._measured: dict[Hashable, ErrorsBySymptom] = {}
        self._drawn: dict[tuple[int, int], Drawn] = {}

    def leave_out(self, expected: Run, actual: Run, drawn: Drawn) -> None:
        """From now on, ignore these parts when comparing these two runs."""
        self._drawn[self._results.identity(expected), self._results.identity(actual)] = drawn

    @property
    def drawn(self) -> list[Drawn]:
        return list(self._drawn.values())

    def measure(self, sample: Sample, mask: Mask) -> ErrorsBySymptom:
        """Leaves out the errors that are too small to affect any limit."""
        baselines = tuple(each.label for each in sample.baseline)
        key = repr(sample.legs), tuple(map(self._results.identity, sample.runs)), baselines, mask
        if key not in self._measured:
            measured: dict[Symptom, list[Difference]] = {}
            for kind, found in self._errors(sample, mask):
                measured.setdefault(kind, []).extend(each for each in found if each.exceeds(1 / floors.JUMP))
            self._measured[key] = {kind: floors.Errors(found) for kind, found in measured.items()}
        return self._measured[key]

    def from_reference(self, run: Run) -> list[Difference]:
        key = self._results.identity(run)
        if key not in self._from_reference:
            self._from_reference[key] = _against(self._results.from_reference(run), "reference()")
        return self._from_reference[key]

    def near_reference(self, run: Run) -> frozenset[str]:
        """The outputs that have a reference, and differ from it by no more than a loss of precision."""
        key = self._results.identity(run)
        if key not in self._near:
            wrong = {each.output for each in self.from_reference(run) if floors.is_wrong(each)}
            self._near[key] = frozenset({output.name for output in run.reference} - wrong)
        return self._near[key]

    def _errors(self, sample: Sample, mask: Mask) -> Iterator[tuple[Symptom, list[Difference]]]:
        legs, runs = sample.legs, sample.runs
        for kind, expected, actual in pairs(sample):
            if self._criteria.watches(kind):
                found = self._between(runs[expected], runs[actual], mask, hide_devices=kind == "devices")
                labels = f"{legs[actual].label} against {legs[expected].label}"
                yield kind, _against(found, "a second run" if kind == "unstable" else labels)
        if not self._criteria.watches("values") or self._criteria.bad_if:
            return
        if sample.base.reference:
            for leg, run in zip(legs, runs, strict=True):
                label = f"{leg.label} against reference()" if len(legs) > 1 else "reference()"
                yield "values", _against(self.from_reference(run), label)
        if sample.baseline:
            yield "values", min((self._from_baseline(sample, each, mask) for each in sample.baseline), key=worst)

    def _from_baseline(self, sample: Sample, baseline: Expected, mask: Mask) -> list[Difference]:
        found = []
        for leg, expected, actual in zip(sample.legs, baseline.runs, sample.runs, strict=True):
            label = f"{leg.label} against {baseline.label}" if len(sample.legs) > 1 else f"against {baseline.label}"
            found += _against(self._between(expected, actual, mask, hide_devices=True), label)
        return found

    def _between(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool) -> list[Difference]:
        drawn = self._drawn.get((self._results.identity(expected), self._results.identity(actual)))
        return self._results.between(expected, actual, mask | drawn.mask if drawn else mask, hide_devices)


def _against(differences: list[Difference], label: str) -> list[Difference]:
    return [replace(each, against=label) for each in differences]


def pairs(sample: Sample) -> Iterator[tuple[Symptom, int, int]]:
    """The legs that differ in one respect only: the symptom if they disagree, the expected leg and the actual one."""
    first = sample.legs[0]
    for index, leg in enumerate(sample.legs):
        twins: list[tuple[Symptom, object]] = [
            ("devices", replace(leg, device=first.device)),
            ("variants", replace(leg, variant=first.variant)),
            ("unstable", replace(leg, copy=0)),
        ]
        yield from ((kind, sample.legs.index(twin), index) for kind, twin in twins if twin != leg)
