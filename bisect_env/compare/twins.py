"""Measures the errors that one sample shows by itself, by comparing each run with its twins.

A twin is what a run should equal: the same run on the CPU, in the first variant or in a second process; the result
of `reference()`; or the run on another machine that `--baseline` holds.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bisect_env.compare import floors, leg_text
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.leg_text import LegText, LinePair
from bisect_env.compare.results import STDOUT, Mask, Results, worst
from bisect_env.model.finding import Difference, Symptom
from bisect_env.model.run import Expected, Leg, Run, Sample

ErrorsBySymptom = Mapping[Symptom, floors.Errors]
_MOST_EXCUSED = 8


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
        self._excused: tuple[LinePair, ...] = ()
        self._unclear: dict[Hashable, set[LinePair]] = {}
        self.left_out: set[str] = set()
        """In words, what the legs say about themselves."""

    def leave_out(self, expected: Run, actual: Run, drawn: Drawn) -> None:
        """From now on, ignore these parts when comparing these two runs."""
        self._drawn[self._results.identity(expected), self._results.identity(actual)] = drawn

    @property
    def drawn(self) -> list[Drawn]:
        return list(self._drawn.values())

    def excuse_unclear_lines(self, samples: Sequence[Sample], mask: Mask) -> str | None:
        """From now on, ignore the lines that may only tell the leg, and differ in the same way in every sample.

        They may be a result too, so this returns a doubt about finding nothing else.
        """
        self._excused = ()
        while samples and len(self._excused) < _MOST_EXCUSED:
            common = set.intersection(*(self._unclear_lines(sample, mask) for sample in samples))
            if not common:
                break
            self._excused += tuple(sorted(common))
        if not self._excused:
            return None
        expected, actual = self._excused[0]
        return (
            f"on every version the probe prints {expected!r} on one device or variant and {actual!r} on the other, "
            "which was not compared. If that only says where it ran, leave it out with --ignore. If it is a result, "
            "print a label before it"
        )

    def measure(self, sample: Sample, mask: Mask) -> ErrorsBySymptom:
        """Leaves out the errors that are too small to affect any limit."""
        key = self._key(sample, mask)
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

    def _key(self, sample: Sample, mask: Mask) -> Hashable:
        baselines = tuple(each.label for each in sample.baseline)
        return repr(sample.legs), tuple(map(self._results.identity, sample.runs)), baselines, mask, self._excused

    def _unclear_lines(self, sample: Sample, mask: Mask) -> set[LinePair]:
        key = self._key(sample, mask)
        if key not in self._unclear:
            self._unclear[key] = {
                (each.expected, each.actual)
                for _, expected, actual, found in self._between_legs(sample, mask)
                for each in found
                if each.output == STDOUT and each.kind == "text" and leg_text.may_tell_the_leg(each, expected, actual)
            }
        return self._unclear[key]

    def _between_legs(self, sample: Sample, mask: Mask) -> Iterator[tuple[Symptom, Leg, Leg, list[Difference]]]:
        for kind, one, other in pairs(sample):
            if self._criteria.watches(kind):
                legs, runs = (sample.legs[one], sample.legs[other]), (sample.runs[one], sample.runs[other])
                own = None
                if kind != "unstable":
                    own = leg_text.of_devices(*runs) if kind == "devices" else leg_text.of_variants(*legs)
                    own = replace(own, excused=self._excused)
                yield kind, *legs, self._between(*runs, mask, own)

    def _errors(self, sample: Sample, mask: Mask) -> Iterator[tuple[Symptom, list[Difference]]]:
        legs, runs = sample.legs, sample.runs
        for kind, expected, actual, found in self._between_legs(sample, mask):
            labels = f"{actual.label} against {expected.label}"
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
            found += _against(self._between(expected, actual, mask, leg_text.of_devices(expected, actual)), label)
        return found

    def _between(self, expected: Run, actual: Run, mask: Mask, own: LegText | None) -> list[Difference]:
        if own and own.note not in self.left_out and own.differs_in(*map(self._results.printed, (expected, actual))):
            self.left_out.add(own.note)
        drawn = self._drawn.get((self._results.identity(expected), self._results.identity(actual)))
        return self._results.between(expected, actual, mask | drawn.mask if drawn else mask, own)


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
