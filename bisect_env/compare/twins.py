"""The errors inside one environment: between its legs, and against `reference()` or another machine's baseline."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

from bisect_env.compare import floors
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.results import Mask, Results, worst
from bisect_env.model.finding import Difference, Symptom
from bisect_env.model.run import Expected, Run, Sample

Measured = Mapping[Symptom, floors.Errors]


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
        self._measured: dict[Hashable, Measured] = {}
        self._drawn: dict[tuple[int, int], Drawn] = {}

    def leave_out(self, expected: Run, actual: Run, drawn: Drawn) -> None:
        self._drawn[self._results.identity(expected), self._results.identity(actual)] = drawn

    @property
    def drawn(self) -> list[Drawn]:
        return list(self._drawn.values())

    def measure(self, sample: Sample, mask: Mask) -> Measured:
        """Less the errors that are too small to move any line."""
        held_to = tuple(each.label for each in sample.baseline)
        key = repr(sample.legs), tuple(map(self._results.identity, sample.runs)), held_to, mask
        if key not in self._measured:
            measured: dict[Symptom, list[Difference]] = {}
            for kind, found in self._errors(sample, mask):
                measured.setdefault(kind, []).extend(each for each in found if each.exceeds(1 / floors.JUMP))
            self._measured[key] = {kind: floors.Errors(found) for kind, found in measured.items()}
        return self._measured[key]

    def from_reference(self, run: Run) -> list[Difference]:
        key = self._results.identity(run)
        if key not in self._from_reference:
            found = self._results.from_reference(run)
            self._from_reference[key] = [replace(each, against="reference()") for each in found]
        return self._from_reference[key]

    def near_reference(self, run: Run) -> frozenset[str]:
        """The outputs that have a reference, and differ from it by no more than a loss of precision."""
        key = self._results.identity(run)
        if key not in self._near:
            wrong = {each.output for each in self.from_reference(run) if floors.is_wrong(each)}
            self._near[key] = frozenset({output.name for output in run.reference} - wrong)
        return self._near[key]

    def _errors(self, sample: Sample, mask: Mask) -> Iterator[tuple[Symptom, list[Difference]]]:
        for kind, expected, actual in pairs(sample):
            if self._criteria.watches(kind):
                found = self._between(sample.runs[expected], sample.runs[actual], mask, kind == "devices")
                against = f"{sample.legs[actual].label} against {sample.legs[expected].label}"
                yield kind, [replace(each, against="a second run" if kind == "unstable" else against) for each in found]
        if not self._criteria.watches("values") or self._criteria.bad_if:
            return
        if sample.base.reference:
            for leg, run in zip(sample.legs, sample.runs, strict=True):
                against = f"{leg.label} against reference()" if len(sample.legs) > 1 else "reference()"
                yield "values", [replace(each, against=against) for each in self.from_reference(run)]
        if sample.baseline:
            yield "values", min((self._from_baseline(sample, each, mask) for each in sample.baseline), key=worst)

    def _from_baseline(self, sample: Sample, baseline: Expected, mask: Mask) -> list[Difference]:
        return [
            replace(each, against=f"{leg.label + ' ' if len(sample.legs) > 1 else ''}against {baseline.label}")
            for leg, expected, actual in zip(sample.legs, baseline.runs, sample.runs, strict=True)
            for each in self._between(expected, actual, mask, hide_devices=True)
        ]

    def _between(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool) -> list[Difference]:
        drawn = self._drawn.get((self._results.identity(expected), self._results.identity(actual)))
        return self._results.between(expected, actual, mask | drawn.mask if drawn else mask, hide_devices)


def pairs(sample: Sample) -> Iterator[tuple[Symptom, int, int]]:
    """Each leg, with the first leg from which it differs in one respect only."""
    first = sample.legs[0]
    for index, leg in enumerate(sample.legs):
        twins: list[tuple[Symptom, object]] = [
            ("devices", replace(leg, device=first.device)),
            ("variants", replace(leg, variant=first.variant)),
            ("unstable", replace(leg, copy=0)),
        ]
        yield from ((kind, sample.legs.index(twin), index) for kind, twin in twins if twin != leg)
