"""Reads all the samples of a search together: each one's symptoms, and which of them gave the same result.

Nothing here is stored, and everything is derived again when a sample is added: a new run can show that a number was
a timing, or that an error is a floor.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from bisect_env.compare import alone, costs, floors, groups, masks
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.metric import Metric
from bisect_env.compare.reading import ErrorRule, Judgement, Reading
from bisect_env.compare.results import Mask, Results
from bisect_env.compare.suite import Suite
from bisect_env.compare.twins import Measured, Twins
from bisect_env.compare.wording import describe
from bisect_env.model.finding import SYMPTOMS, Difference, Symptom
from bisect_env.model.run import Run, Sample

__all__ = ["ErrorRule", "Judge", "Judgement", "Reading"]

MOST_SAMPLES_WANTED = 28
"""A version that seldom reaches its end is not asked for again and again."""


class Judge:
    def __init__(self, criteria: Criteria, read: Read) -> None:
        self.criteria = criteria
        self.results = Results(criteria, read)
        self.twins = Twins(criteria, self.results)
        self._read = read
        self._reader = alone.Reader(criteria, self.results, read)
        self._masks = masks.Learner(self.results, criteria)
        self._agreements: dict[Hashable, bool] = {}

    def judge(self, samples: Mapping[int, Sequence[Sample]], errors: ErrorRule) -> Judgement:
        """`samples` is by position on the axis. A swap or a switch is judged at a further position, past the last."""
        first = [(at, self._reader.read(each, errors)) for at in sorted(samples) for each in samples[at]]
        suite = Suite([(at, each.card) for at, each in first if each.card], self.criteria)
        placed = [(at, suite.marked(at, each.reading, each.card) if each.card else each.reading) for at, each in first]
        finished: dict[int, list[Sample]] = {}
        for at, reading in placed:
            if reading.finished:
                finished.setdefault(at, []).append(reading.sample)
        learned = self._masks.learn(finished)
        priced = [(at, each.costs) for (at, each), (_, reading) in zip(first, placed, strict=True) if reading.finished]
        metric = Metric(priced, self.criteria.ratio, costs.unit(self.criteria))
        measured = [self.twins.measure(each.sample, learned.mask) if each.finished else {} for _, each in placed]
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
            (*metric.notes, *filter(None, (line.note for line in lines.values())), *suite.notes),
            next(iter(metric.notes), "").removesuffix(".") or suite.doubt,
        )

    def differences(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool = False) -> list[Difference]:
        return self.results.between(expected, actual, mask, hide_devices)

    def from_reference(self, run: Run) -> list[Difference]:
        return self.twins.from_reference(run)

    def is_finished(self, sample: Sample) -> bool:
        return self._reader.read(sample, ErrorRule()).reading.finished

    def stderr(self, run: Run) -> str:
        return bytes(self._read(run.stderr)).decode(errors="replace")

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
        runs, watched = [reading.sample.base for reading in readings], self.criteria.compares_versions
        results = [self.results.identity(each.sample.base) if each.finished and watched else None for each in readings]
        terms = learned.mask, frozenset(learned.unstable.items()), noise

        def agree(one: int, other: int) -> bool:
            if (key := (results[one], results[other], terms)) not in self._agreements:
                self._agreements[key] = self._agree(runs[one], runs[other], learned, noise)
            return self._agreements[key]

        return groups.labelled(readings, groups.clusters(results, agree))

    def _agree(self, one: Run, other: Run, learned: masks.Learned, noise: float) -> bool:
        # Among many outputs the first difference may settle it. A text's one comparison is worth remembering.
        compared = self.results.each_between if len(one.outputs) > 1 else self.results.between
        for found in compared(one, other, learned.mask):
            jitter = learned.unstable.get(found.output)
            allowance = max(noise, floors.JUMP * (jitter.excess or 0.0)) if jitter else noise
            if found.exceeds(allowance) and not self._vouched(found, one, other):
                return False
        return True

    def _vouched(self, found: Difference, *runs: Run) -> bool:
        """Two results that are both near the reference are judged by that, and not by each other."""
        return found.kind == "numbers" and all(found.output in self.twins.near_reference(run) for run in runs)


def _with_symptoms(reading: Reading, measured: Measured, lines: Mapping[Symptom, floors.Line]) -> Reading:
    shown: dict[Symptom, Difference] = {}
    severity: dict[Symptom, tuple[int, ...]] = {}
    for kind, found in measured.items():
        line = lines[kind]
        counted = found.without(line.set_aside)
        gross = None if line.gross is None else counted.first_beyond(line.gross)
        if first := gross or counted.first_beyond(line.allowance):
            shown[kind], severity[kind] = first, (2 if gross else 1,)
    if not shown:
        agrees = "values" in measured and reading.sample.baseline
        return replace(reading, vouched="it agrees with the baseline") if agrees else reading
    symptoms = {**reading.symptoms, **{kind: describe(difference) for kind, difference in shown.items()}}
    return replace(reading, symptoms=symptoms, differences=shown, severity={**reading.severity, **severity})


def _unrepeated_ends(readings: Sequence[Reading], finished: Mapping[int, Sequence[Sample]]) -> list[int]:
    """Twins that differ on every version may differ by a timing, which only a second run can show."""

    def differs(reading: Reading) -> bool:
        return bool({"devices", "variants", *(["values"] if reading.sample.baseline else [])} & reading.symptoms.keys())

    if finished and all(differs(each) for each in readings if each.finished):
        return [at for at in (min(finished), max(finished)) if len(finished[at]) < 2]
    return []
