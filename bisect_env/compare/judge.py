"""Reads all the samples of a search together: each one's symptoms, and which of them gave the same result.

Nothing here is stored, and everything is derived again when a sample is added: a new run can show that a number was
a timing, or that an error is a floor.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from bisect_env.compare import costs, endings, floors, groups, masks
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.metric import LegCosts, Metric
from bisect_env.compare.proof import disproof
from bisect_env.compare.reading import ErrorRule, Judgement, Reading
from bisect_env.compare.results import Mask, Results, first_beyond
from bisect_env.compare.wording import describe
from bisect_env.model.finding import SYMPTOMS, Difference, Symptom
from bisect_env.model.run import Run, Sample

__all__ = ["ErrorRule", "Judge", "Judgement", "Reading"]

Measured = Mapping[Symptom, list[Difference]]
Placed = Sequence[tuple[int, Reading]]
MOST_SAMPLES_WANTED = 28
"""A version that seldom reaches its end is not asked for again and again."""
_STDERR_TAIL = 4000


class Judge:
    def __init__(self, criteria: Criteria, read: Read) -> None:
        self.criteria = criteria
        self.results = Results(criteria, read)
        self._read = read
        self._from_reference: dict[int, list[Difference]] = {}
        self._measured: dict[Hashable, Measured] = {}
        self._costs: dict[Hashable, float] = {}

    def judge(self, samples: Mapping[int, Sequence[Sample]], errors: ErrorRule) -> Judgement:
        """`samples` is by position on the axis. A swap or a switch is judged at a further position, past the last."""
        placed = [(at, self._priced(self._ended(each, errors))) for at in sorted(samples) for each in samples[at]]
        finished: dict[int, list[Run]] = {}
        for at, reading in placed:
            if reading.finished:
                finished.setdefault(at, []).append(reading.sample.base)
        learned = masks.learn(finished, self.results, self.criteria)
        metric = self._metric(placed)
        measured = [self._measure(reading.sample, learned.mask) if reading.finished else {} for _, reading in placed]
        lines = {
            kind: floors.draw([each[kind] for each in measured if kind in each], strict=self.criteria.strict)
            for kind in SYMPTOMS
        }
        readings = [
            metric.marked(at, self._with_instability(_with_symptoms(reading, each, lines), learned))
            for (at, reading), each in zip(placed, measured, strict=True)
        ]
        # Not `devices`: its floor is the GPU's, and versions are compared by their first leg.
        noise = max(line.noise for kind, line in lines.items() if kind != "devices")
        by_position: dict[int, list[Reading]] = {}
        for (at, _), reading in zip(placed, self._grouped(readings, learned, noise), strict=True):
            by_position.setdefault(at, []).append(reading)
        wanted = {*learned.wanted, *metric.wanted, *_unrepeated_ends(readings, finished)}
        return Judgement(
            {at: tuple(some) for at, some in by_position.items()},
            replace(learned, wanted=tuple(at for at in sorted(wanted) if len(samples[at]) < MOST_SAMPLES_WANTED)),
            {kind: line.floor for kind, line in lines.items() if line.floor},
            noise,
            (*metric.notes, *filter(None, (line.note for line in lines.values()))),
        )

    def differences(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool = False) -> list[Difference]:
        return self.results.between(expected, actual, mask, hide_devices)

    def from_reference(self, run: Run) -> list[Difference]:
        key = self.results.identity(run)
        if key not in self._from_reference:
            found = self.results.from_reference(run)
            self._from_reference[key] = [replace(each, against="reference()") for each in found]
        return self._from_reference[key]

    def stderr(self, run: Run) -> str:
        return bytes(self._read(run.stderr)).decode(errors="replace")

    def _ended(self, sample: Sample, errors: ErrorRule) -> Reading:
        """The reading as far as the way in which its processes ended decides it."""
        symptoms: dict[Symptom, str] = {}
        raised, untestable, finished = None, None, True
        for leg, run in zip(sample.legs, sample.runs, strict=True):
            end = self._ending(run)
            detail = f"{end.detail} ({leg.label})" if len(sample.runs) > 1 else end.detail
            if end.kind == "clean":
                continue
            raised = raised or (run.raised if end.kind == "error" else None)
            if end.kind != "untestable" and self._counts(end.kind, run, errors):
                symptoms.setdefault(end.kind, detail)
                finished = False
            elif end.kind != "exit" or not self._has_result_despite_exit(run):
                untestable = untestable or detail
        if untestable and not symptoms:
            return Reading(sample, untestable, raised=raised)
        return Reading(sample, symptoms=symptoms, raised=raised, finished=finished)

    def _ending(self, run: Run) -> endings.Ending:
        if reason := disproof(run):
            return endings.Ending("untestable", reason)
        return endings.ending(run, self.stderr(run)[-_STDERR_TAIL:] if run.signal else "")

    def _counts(self, kind: Symptom, run: Run, errors: ErrorRule) -> bool:
        if not self.criteria.watches(kind):
            return False
        if kind != "error" or run.raised is None:
            return True
        if self.criteria.match is not None:
            return bool(re.search(self.criteria.match, run.raised.traceback))
        if errors.signatures:
            return endings.signature(run.raised) in errors.signatures
        return (self.criteria.check == "error" or errors.any_unless_import) and run.raised.origin != "environment"

    def _has_result_despite_exit(self, run: Run) -> bool:
        """With another symptom picked, a deliberate exit is an ordinary end, unless it cut short what is compared."""
        return self.criteria.check in ("crash", "hang", "error") or (
            run.raised is None and bool(self.results.printed(run).tokens)
        )

    def _priced(self, reading: Reading) -> Reading:
        try:
            self._leg_costs(reading)
        except costs.NoCost as missing:
            return Reading(reading.sample, str(missing), raised=reading.raised)
        return reading

    def _metric(self, placed: Placed) -> Metric:
        priced = [(at, self._leg_costs(reading)) for at, reading in placed]
        return Metric(priced, self.criteria.ratio, costs.unit(self.criteria))

    def _leg_costs(self, reading: Reading) -> LegCosts:
        if not (reading.finished and self.criteria.watches("metric")):
            return ()
        return [(leg.label, self._cost(run)) for leg, run in zip(reading.sample.legs, reading.sample.runs, strict=True)]

    def _cost(self, run: Run) -> float:
        key = self.results.identity(run), run.stdout, run.seconds, run.peak_memory
        if key not in self._costs:
            self._costs[key] = costs.cost(run, self.criteria, self._read)
        return self._costs[key]

    def _measure(self, sample: Sample, mask: Mask) -> Measured:
        """The errors inside one environment, less those too small to move any line."""
        key = repr(sample.legs), tuple(map(self.results.identity, sample.runs)), mask
        if key not in self._measured:
            measured: dict[Symptom, list[Difference]] = {}
            for kind, found in self._errors(sample, mask):
                measured.setdefault(kind, []).extend(each for each in found if each.exceeds(1 / floors.JUMP))
            self._measured[key] = measured
        return self._measured[key]

    def _errors(self, sample: Sample, mask: Mask) -> Iterator[tuple[Symptom, list[Difference]]]:
        for kind, expected, actual in _twins(sample):
            if self.criteria.watches(kind):
                found = self.differences(sample.runs[expected], sample.runs[actual], mask, kind == "devices")
                against = f"{sample.legs[actual].label} against {sample.legs[expected].label}"
                yield kind, [replace(each, against="a second run" if kind == "unstable" else against) for each in found]
        if self.criteria.watches("values") and sample.base.reference:
            for leg, run in zip(sample.legs, sample.runs, strict=True):
                against = f"{leg.label} against reference()" if len(sample.legs) > 1 else "reference()"
                yield "values", [replace(each, against=against) for each in self.from_reference(run)]

    def _with_instability(self, reading: Reading, learned: masks.Learned) -> Reading:
        if not (learned.unstable and reading.finished and self.criteria.watches("unstable")):
            return reading
        first = replace(next(iter(learned.unstable.values())), against="a second run")
        return replace(
            reading,
            symptoms={**reading.symptoms, "unstable": describe(first)},
            differences={**reading.differences, "unstable": first},
        )

    def _grouped(self, readings: Sequence[Reading], learned: masks.Learned, noise: float) -> list[Reading]:
        runs = [reading.sample.base for reading in readings]
        watched = self.criteria.watches("values")
        results = [self.results.identity(each.sample.base) if each.finished and watched else None for each in readings]
        return groups.labelled(
            readings, groups.clusters(results, lambda one, other: self._agree(runs[one], runs[other], learned, noise))
        )

    def _agree(self, one: Run, other: Run, learned: masks.Learned, noise: float) -> bool:
        for found in self.differences(one, other, learned.mask):
            jitter = learned.unstable.get(found.output)
            allowance = max(noise, floors.JUMP * (jitter.excess or 0.0)) if jitter else noise
            if found.exceeds(allowance) and not self._vouched(found, one, other):
                return False
        return True

    def _vouched(self, found: Difference, *runs: Run) -> bool:
        """Two results that are both near the reference are judged by that, and not by each other."""
        return (
            found.kind == "numbers"
            and any(output.name == found.output for output in runs[0].reference)
            and not any(
                each.output == found.output and floors.is_wrong(each)
                for run in runs
                for each in self.from_reference(run)
            )
        )


def _twins(sample: Sample) -> Iterator[tuple[Symptom, int, int]]:
    """Each leg, with the first leg from which it differs in one respect only."""
    first = sample.legs[0]
    for index, leg in enumerate(sample.legs):
        twins: list[tuple[Symptom, object]] = [
            ("devices", replace(leg, device=first.device)),
            ("variants", replace(leg, variant=first.variant)),
            ("unstable", replace(leg, copy=0)),
        ]
        yield from ((kind, sample.legs.index(twin), index) for kind, twin in twins if twin != leg)


def _with_symptoms(reading: Reading, measured: Measured, lines: Mapping[Symptom, floors.Line]) -> Reading:
    shown: dict[Symptom, Difference] = {}
    severity: dict[Symptom, tuple[int, ...]] = {}
    for kind, found in measured.items():
        line = lines[kind]
        gross = None if line.gross is None else first_beyond(line.counted(found), line.gross)
        if first := gross or first_beyond(line.counted(found), line.allowance):
            shown[kind], severity[kind] = first, (2 if gross else 1,)
    symptoms = {**reading.symptoms, **{kind: describe(difference) for kind, difference in shown.items()}}
    return replace(reading, symptoms=symptoms, differences=shown, severity=severity)


def _unrepeated_ends(readings: Sequence[Reading], finished: Mapping[int, Sequence[Run]]) -> list[int]:
    """Twins that differ on every version may differ by a timing, which only a second run can show."""
    if finished and all({"devices", "variants"} & each.symptoms.keys() for each in readings if each.finished):
        return [at for at in (min(finished), max(finished)) if len(finished[at]) < 2]
    return []
