"""Reads all the samples of a search together: each one's symptoms, and which of them gave the same result.

Nothing here is stored, and everything is derived again when a sample is added: a new run can show that a number was
a timing, or that an error is a floor.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from bisect_env.compare import doubts, floors, groups, non_finite
from bisect_env.compare.costs import Metric
from bisect_env.compare.counterparts import Counterparts, ErrorsBySymptom
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.noise import Learner, Noise, Runs
from bisect_env.compare.reading import ErrorRule, Judgement, Labels, Reading
from bisect_env.compare.samples import SampleReader
from bisect_env.compare.suite import Suite
from bisect_env.compare.table import Table
from bisect_env.compare.wording import describe
from bisect_env.model.finding import SYMPTOMS, Difference, Symptom
from bisect_env.model.run import Run, Sample

__all__ = ["ErrorRule", "Judge", "Judgement", "Labels", "Reading"]

T = TypeVar("T")
MOST_SAMPLES_WANTED = 28
"""A version that seldom reaches its end is not asked for again and again."""


class Judge:
    def __init__(self, criteria: Criteria, read: Read) -> None:
        self.criteria = criteria
        self.controls: dict[int, list[Run]] = {}
        """Runs with another clock, by the id of the run that they are compared with."""
        self.table = Table(criteria, read)
        self.counterparts = Counterparts(criteria, self.table, read, self.controls)
        self._read = read
        self._samples = SampleReader(criteria, self.table, read)
        self._given: Noise | None = None
        self._learner = Learner(self.table, criteria, self.controls)
        self._agreements: dict[Hashable, bool] = {}
        self._agreed_under: tuple[Noise, float] = Noise(), 1.0

    def for_other_seeds(self, noise: Noise) -> "Judge":
        """For samples that each have a seed of their own, with the `noise` of runs that shared one.

        Such samples teach nothing about what varies, and their values are not compared between versions.
        """
        other = Judge(self.criteria, self._read)
        other._given, other.counterparts.noise = Noise(noise.columns, noise.tiny), dict(self.counterparts.noise)
        return other

    def judge(self, samples: Mapping[int, Sequence[Sample]], errors: ErrorRule, labels: Labels) -> Judgement:
        """`samples` is by position on the axis. A swap or a switch is judged at a further position, past the last."""
        firsts = [(at, self._samples.read(each, errors)) for at in sorted(samples) for each in samples[at]]
        positions = [at for at, _ in firsts]

        suite = Suite([(at, each.tests) for at, each in firsts if each.tests], self.criteria)
        readings = [suite.marked(at, each.reading, each.tests) if each.tests else each.reading for at, each in firsts]

        with_results = [pair for pair, reading in zip(firsts, readings, strict=True) if reading.finished]
        finished = _by_position((at, each.reading.sample) for at, each in with_results)
        runs = self._runs_to_learn_from(zip(positions, readings, strict=True))
        noise = self._given or self._learner.learn(runs if self._compares_runs else {})
        all_noise = [noise, *(() if self._given else self.counterparts.learn(finished, runs))]
        metric = Metric([(at, each.costs) for at, each in with_results], self.criteria)

        unclear = self.counterparts.excuse_unclear_lines([each for some in finished.values() for each in some])
        readings, limits = self._with_counterpart_errors(readings)
        readings = self._with_non_finite(list(zip(positions, readings, strict=True)), labels)
        readings = [self._with_instability(reading, noise) for reading in readings]
        readings = list(map(metric.marked, positions, readings))

        # Not `devices`: its floor is the GPU's, and versions are compared by their first mode.
        allowance = max(limit.noise for kind, limit in limits.items() if kind != "devices")
        readings = self._grouped(readings, noise, allowance)
        wanted = {*metric.wanted, *_ends_to_repeat(readings, finished), *(at for e in all_noise for at in e.wanted)}
        return Judgement(
            readings=_by_position(zip(positions, readings, strict=True)),
            noise=noise,
            floors={kind: limit.floor for kind, limit in limits.items() if limit.floor},
            allowance=allowance,
            wanted=tuple(at for at in sorted(wanted) if len(samples[at]) < MOST_SAMPLES_WANTED),
            control=next((each.control for each in all_noise if each.control), None),
            left_out=frozenset(doubts.left_out(noise) | self.counterparts.left_out),
            notes=(*metric.notes, *(limit.note for limit in limits.values() if limit.note), *suite.notes),
            doubt=metric.doubt or suite.doubt or unclear,
        )

    def differences(self, expected: Run, actual: Run, noise: Noise) -> list[Difference]:
        return noise.remove_from(self.table.between(expected, actual))

    def is_finished(self, sample: Sample) -> bool:
        return self._samples.read(sample, ErrorRule()).reading.finished

    def stderr(self, run: Run) -> str:
        return bytes(self._read(run.stderr)).decode(errors="replace")

    @property
    def _compares_runs(self) -> bool:
        return self.criteria.check not in ("crash", "hang", "exit", "error", "metric") and not self.criteria.bad_if

    def _runs_to_learn_from(self, readings: Iterable[tuple[int, Reading]]) -> Runs:
        """A version's finished runs. Where it has none, what its runs showed before they failed may have a time too."""
        found = _by_position((at, each) for at, each in readings if not each.untestable)
        chosen = {at: [each for each in some if each.finished] or some for at, some in found.items()}
        kept = {at: some for at, some in chosen.items() if some[0].finished or "exit" not in some[0].symptoms}
        return {at: [each.sample.base for each in some] for at, some in kept.items()}

    def _with_counterpart_errors(
        self, readings: Sequence[Reading]
    ) -> tuple[list[Reading], dict[Symptom, floors.Limit]]:
        """Adds the symptoms that show inside one environment. How large an error counts depends on all versions."""
        errors = [self.counterparts.measure(each.sample) if each.finished else {} for each in readings]
        limits = {
            kind: floors.find_limit([each[kind] for each in errors if kind in each], strict=self.criteria.strict)
            for kind in SYMPTOMS
        }
        return [_with_symptoms(reading, own, limits) for reading, own in zip(readings, errors, strict=True)], limits

    def _with_non_finite(self, readings: Sequence[tuple[int, Reading]], labels: Labels) -> list[Reading]:
        """A reference says for itself where a NaN is right."""
        if not self.criteria.compares_versions:
            return [each for _, each in readings]
        return [
            replace(each, symptoms={"values": fault, **each.symptoms}, is_not_finite=True)
            if fault and not (each.has_references and "values" not in each.symptoms)
            else each
            for (_, each), fault in zip(readings, non_finite.faults(readings, self.table, labels), strict=True)
        ]

    def _with_instability(self, reading: Reading, noise: Noise) -> Reading:
        if not (noise.unstable and reading.finished and self.criteria.watches("unstable")):
            return reading
        return replace(
            reading,
            symptoms={**reading.symptoms, "unstable": describe(noise.unstable)},
            differences={**reading.differences, "unstable": noise.unstable},
        )

    def _grouped(self, readings: Sequence[Reading], noise: Noise, allowance: float) -> list[Reading]:
        runs = [reading.sample.base for reading in readings]
        compared = self.criteria.compares_versions and self._given is None
        ids = [self.table.identity(each.sample.base) if compared and not each.untestable else None for each in readings]
        if not (noise.agrees_with(self._agreed_under[0]) and allowance == self._agreed_under[1]):
            self._agreements, self._agreed_under = {}, (noise, allowance)

        def agree(one: int, other: int) -> bool:
            if (key := (ids[one], ids[other])) not in self._agreements:
                self._agreements[key] = self._agree(runs[one], runs[other], noise, allowance)
            return self._agreements[key]

        return groups.labelled(readings, groups.results(readings, ids, agree))

    def _agree(self, one: Run, other: Run, noise: Noise, allowance: float) -> bool:
        """Outputs that are near their reference are each judged by that, and not by the other."""
        found = [each for each in self.differences(one, other, noise) if each.exceeds(allowance)]
        near = (
            self.counterparts.near_reference(one) & self.counterparts.near_reference(other)
            if found and one.reference
            else ()
        )
        return all(each.kind == "numbers" and each.output in near for each in found)


def _by_position(pairs: Iterable[tuple[int, T]]) -> dict[int, list[T]]:
    found: dict[int, list[T]] = {}
    for at, item in pairs:
        found.setdefault(at, []).append(item)
    return found


def _with_symptoms(reading: Reading, errors: ErrorsBySymptom, limits: Mapping[Symptom, floors.Limit]) -> Reading:
    shown: dict[Symptom, Difference] = {}
    severity: dict[Symptom, tuple[int, ...]] = {}
    for kind, found in errors.items():
        limit = limits[kind]
        counted = found.without(limit.set_aside)
        if counted.largest and counted.worst > limit.allowance:
            shown[kind] = counted.largest
            severity[kind] = (2 if limit.severe is not None and counted.worst > limit.severe else 1,)
    if not shown:
        agrees = "values" in errors and reading.sample.baseline
        return replace(reading, vouched="it agrees with the baseline") if agrees else reading
    symptoms = {**reading.symptoms, **{kind: describe(difference) for kind, difference in shown.items()}}
    return replace(reading, symptoms=symptoms, differences=shown, severity={**reading.severity, **severity})


def _ends_to_repeat(readings: Sequence[Reading], finished: Mapping[int, Sequence[Sample]]) -> list[int]:
    """Counterparts that differ on every version may differ by a timing, which only a second run can show."""
    if finished and all(_differs_from_a_counterpart(each) for each in readings if each.finished):
        return [at for at in (min(finished), max(finished)) if len(finished[at]) < 2]
    return []


def _differs_from_a_counterpart(reading: Reading) -> bool:
    from_baseline = bool(reading.sample.baseline) and "values" in reading.symptoms
    return from_baseline or "devices" in reading.symptoms or "variants" in reading.symptoms
