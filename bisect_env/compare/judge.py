"""Reads all the samples of a search together: each one's symptoms, and which of them gave the same result.

Nothing here is stored, and everything is derived again when a sample is added: a new run can show that a number was
a timing, or that an error is a floor.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from bisect_env.compare import floors, groups, jumps, leg_text, masks
from bisect_env.compare.costs import Metric
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.reading import ErrorRule, Judgement, Reading
from bisect_env.compare.results import Mask, Results
from bisect_env.compare.samples import SampleReader
from bisect_env.compare.suite import Suite
from bisect_env.compare.twins import ErrorsBySymptom, Twins
from bisect_env.compare.wording import describe
from bisect_env.model.finding import SYMPTOMS, Difference, Symptom
from bisect_env.model.run import Run, Sample

__all__ = ["ErrorRule", "Judge", "Judgement", "Reading"]

T = TypeVar("T")
MOST_SAMPLES_WANTED = 28
"""A version that seldom reaches its end is not asked for again and again."""


class Judge:
    def __init__(self, criteria: Criteria, read: Read, learned: masks.Learned | None = None) -> None:
        """Give `learned`, from runs that share one seed, where each sample has a seed of its own.

        The samples then teach nothing about what varies, and their values are not compared between versions.
        """
        self.criteria = criteria
        self.results = Results(criteria, read)
        self.twins = Twins(criteria, self.results)
        self._read = read
        self._samples = SampleReader(criteria, self.results, read)
        self._learned = learned and replace(learned, wanted=frozenset())
        self._masks = masks.Learner(self.results, criteria)
        self._jumps = jumps.Finder(self.results, criteria, read)
        self._agreements: dict[Hashable, bool] = {}

    def judge(self, samples: Mapping[int, Sequence[Sample]], errors: ErrorRule) -> Judgement:
        """`samples` is by position on the axis. A swap or a switch is judged at a further position, past the last."""
        firsts = [(at, self._samples.read(each, errors)) for at in sorted(samples) for each in samples[at]]
        positions = [at for at, _ in firsts]

        suite = Suite([(at, each.tests) for at, each in firsts if each.tests], self.criteria)
        readings = [suite.marked(at, each.reading, each.tests) if each.tests else each.reading for at, each in firsts]

        with_results = [pair for pair, reading in zip(firsts, readings, strict=True) if reading.finished]
        finished = _by_position((at, each.reading.sample) for at, each in with_results)
        learned = self._learned or self._masks.learn(finished)
        metric = Metric([(at, each.costs) for at, each in with_results], self.criteria)

        unclear = self.twins.excuse_unclear_lines([each for some in finished.values() for each in some], learned.mask)
        readings, limits = self._with_twin_errors(readings, learned.mask)
        readings = [self._with_instability(reading, learned) for reading in readings]
        readings = list(map(metric.marked, positions, readings))

        # Not `devices`: its floor is the GPU's, and versions are compared by their first leg.
        noise = max(limit.noise for kind, limit in limits.items() if kind != "devices")
        readings = self._grouped(readings, learned, noise)
        wanted = {*learned.wanted, *metric.wanted, *_ends_to_repeat(readings, finished)}
        jump = None
        if _shows_nothing(readings) and not (wanted or self._learned):
            jump = self._jumps.find(finished, learned.mask)
        wanted.update(jump.wanted if jump else ())
        learned = replace(learned, left_out=learned.left_out | self.twins.left_out)
        return Judgement(
            readings=_by_position(zip(positions, readings, strict=True)),
            learned=learned,
            floors={kind: limit.floor for kind, limit in limits.items() if limit.floor},
            noise=noise,
            wanted=tuple(at for at in sorted(wanted) if len(samples[at]) < MOST_SAMPLES_WANTED),
            notes=(*metric.notes, *(limit.note for limit in limits.values() if limit.note), *suite.notes),
            doubt=metric.doubt or suite.doubt or unclear,
            jump=jump,
        )

    def differences(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool = False) -> list[Difference]:
        return self.results.between(
            expected, actual, mask, leg_text.of_devices(expected, actual) if hide_devices else None
        )

    def from_reference(self, run: Run) -> list[Difference]:
        return self.twins.from_reference(run)

    def is_finished(self, sample: Sample) -> bool:
        return self._samples.read(sample, ErrorRule()).reading.finished

    def stderr(self, run: Run) -> str:
        return bytes(self._read(run.stderr)).decode(errors="replace")

    def _with_twin_errors(
        self, readings: Sequence[Reading], mask: Mask
    ) -> tuple[list[Reading], dict[Symptom, floors.Limit]]:
        """Adds the symptoms that show inside one environment. How large an error counts depends on all versions."""
        errors = [self.twins.measure(each.sample, mask) if each.finished else {} for each in readings]
        limits = {
            kind: floors.find_limit([each[kind] for each in errors if kind in each], strict=self.criteria.strict)
            for kind in SYMPTOMS
        }
        return [_with_symptoms(reading, own, limits) for reading, own in zip(readings, errors, strict=True)], limits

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
        compared = self.criteria.compares_versions and self._learned is None
        ids = [self.results.identity(each.sample.base) if each.finished and compared else None for each in readings]
        terms = learned.mask, frozenset(learned.unstable.items()), noise

        def agree(one: int, other: int) -> bool:
            key = ids[one], ids[other], terms
            if key not in self._agreements:
                self._agreements[key] = self._agree(runs[one], runs[other], learned, noise)
            return self._agreements[key]

        return groups.labelled(readings, groups.clusters(ids, agree))

    def _agree(self, one: Run, other: Run, learned: masks.Learned, noise: float) -> bool:
        # With many outputs, stop at the first that differs. With one, or a text, fill the cache for later callers.
        differences = self.results.each_between if len(one.outputs) > 1 else self.results.between
        for found in differences(one, other, learned.mask):
            jitter = learned.unstable.get(found.output)
            allowance = max(noise, floors.JUMP * (jitter.excess or 0.0)) if jitter else noise
            if found.exceeds(allowance) and not self._are_near_the_reference(found, one, other):
                return False
        return True

    def _are_near_the_reference(self, found: Difference, *runs: Run) -> bool:
        """Then each is judged by the reference, and not by the other."""
        return found.kind == "numbers" and all(found.output in self.twins.near_reference(run) for run in runs)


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
        severe = None if limit.severe is None else counted.first_beyond(limit.severe)
        if first := severe or counted.first_beyond(limit.allowance):
            shown[kind], severity[kind] = first, (2 if severe else 1,)
    if not shown:
        agrees = "values" in errors and reading.sample.baseline
        return replace(reading, vouched="it agrees with the baseline") if agrees else reading
    symptoms = {**reading.symptoms, **{kind: describe(difference) for kind, difference in shown.items()}}
    return replace(reading, symptoms=symptoms, differences=shown, severity={**reading.severity, **severity})


def _shows_nothing(readings: Sequence[Reading]) -> bool:
    tested = [each for each in readings if not each.untestable]
    return len({each.group for each in tested}) == 1 and not tested[0].symptoms


def _ends_to_repeat(readings: Sequence[Reading], finished: Mapping[int, Sequence[Sample]]) -> list[int]:
    """Twins that differ on every version may differ by a timing, which only a second run can show."""
    if finished and all(_differs_from_a_twin(each) for each in readings if each.finished):
        return [at for at in (min(finished), max(finished)) if len(finished[at]) < 2]
    return []


def _differs_from_a_twin(reading: Reading) -> bool:
    from_baseline = bool(reading.sample.baseline) and "values" in reading.symptoms
    return from_baseline or "devices" in reading.symptoms or "variants" in reading.symptoms
