"""Reads all the samples of a search together: each one's symptoms, and which of them gave the same result.

Nothing here is stored, and everything is derived again when a sample is added: a new run can show that a number was
a timing, or that an error is a floor.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bisect_env.compare import endings, floors, masks
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.results import Mask, Results, first_beyond
from bisect_env.compare.wording import describe
from bisect_env.model.finding import SYMPTOMS, Difference, Symptom
from bisect_env.model.run import Raised, Run, Sample

Measured = Mapping[Symptom, list[Difference]]
_STDERR_TAIL = 4000


@dataclass(frozen=True)
class ErrorRule:
    """Which exceptions are a symptom. The others make a version untestable."""

    signatures: frozenset[str] = frozenset()
    any_unless_import: bool = False


@dataclass(frozen=True)
class Reading:
    """What one sample means."""

    sample: Sample
    untestable: str | None = None
    symptoms: Mapping[Symptom, str] = field(default_factory=dict)
    """Those that need no other version to be seen, each with its evidence."""
    differences: Mapping[Symptom, Difference] = field(default_factory=dict)
    raised: Raised | None = None
    finished: bool = False
    """The probe reached its end, so it has a result."""
    group: int = -1
    bad: bool | None = None

    @property
    def symptom(self) -> Symptom | None:
        return next((symptom for symptom in SYMPTOMS if symptom in self.symptoms), None)


@dataclass(frozen=True)
class Judgement:
    readings: Mapping[int, tuple[Reading, ...]]
    learned: masks.Learned
    floors: Mapping[Symptom, float]
    noise: float


class Judge:
    def __init__(self, criteria: Criteria, read: Read) -> None:
        self.criteria = criteria
        self.results = Results(criteria, read)
        self._read = read
        self._memo: dict[Hashable, list[Difference]] = {}

    def judge(self, samples: Mapping[int, Sequence[Sample]], errors: ErrorRule) -> Judgement:
        """`samples` is by position on the axis."""
        flat = [(at, self._ended(sample, errors)) for at in sorted(samples) for sample in samples[at]]
        finished: dict[int, list[Run]] = {}
        for at, reading in flat:
            if reading.finished:
                finished.setdefault(at, []).append(reading.sample.base)
        learned = masks.learn(finished, self.results, self.criteria)

        measured = [self._measure(reading.sample, learned.mask) if reading.finished else {} for _, reading in flat]
        strict = self.criteria.rtol is not None or self.criteria.atol is not None
        lines = {
            kind: floors.draw([each[kind] for each in measured if kind in each], strict=strict) for kind in SYMPTOMS
        }
        readings = [_with_symptoms(reading, each, lines) for (_, reading), each in zip(flat, measured, strict=True)]
        noise = lines["values"].noise
        by_position: dict[int, tuple[Reading, ...]] = {}
        for (at, _), reading in zip(flat, _labelled(self._grouped(readings, learned.mask, noise)), strict=True):
            by_position[at] = (*by_position.get(at, ()), reading)
        return Judgement(by_position, learned, {kind: line.floor for kind, line in lines.items() if line.floor}, noise)

    def differences(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool = False) -> list[Difference]:
        key = (_result_key(expected), _result_key(actual), mask, hide_devices)
        if key not in self._memo:
            self._memo[key] = self.results.between(expected, actual, mask, hide_devices)
        return self._memo[key]

    def from_reference(self, run: Run) -> list[Difference]:
        key = _result_key(run)
        if key not in self._memo:
            self._memo[key] = [replace(each, against="reference()") for each in self.results.from_reference(run)]
        return self._memo[key]

    def stderr(self, run: Run) -> str:
        return bytes(self._read(run.stderr)).decode(errors="replace")

    def _ended(self, sample: Sample, errors: ErrorRule) -> Reading:
        """The reading as far as the way in which its processes ended decides it."""
        symptoms: dict[Symptom, str] = {}
        raised, untestable, finished = None, None, True
        for leg, run in zip(sample.legs, sample.runs, strict=True):
            end = endings.ending(run, self.stderr(run)[-_STDERR_TAIL:] if run.signal else "")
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

    def _counts(self, kind: Symptom, run: Run, errors: ErrorRule) -> bool:
        if not self.criteria.watches(kind):
            return False
        if kind != "error" or run.raised is None:
            return True
        if self.criteria.match is not None:
            return bool(re.search(self.criteria.match, run.raised.traceback))
        if errors.signatures:
            return endings.signature(run.raised) in errors.signatures
        return self.criteria.check == "error" or (errors.any_unless_import and run.raised.origin != "environment")

    def _has_result_despite_exit(self, run: Run) -> bool:
        """With another symptom picked, a deliberate exit is an ordinary end, unless it cut short what is compared."""
        return self.criteria.check in ("crash", "hang", "error") or (
            run.raised is None and bool(self.results.printed(run).tokens)
        )

    def _measure(self, sample: Sample, mask: Mask) -> Measured:
        measured: dict[Symptom, list[Difference]] = {}
        for kind, expected, actual in _twins(sample):
            if self.criteria.watches(kind):
                found = self.differences(sample.runs[expected], sample.runs[actual], mask, kind == "devices")
                against = f"{sample.legs[actual].label} against {sample.legs[expected].label}"
                measured.setdefault(kind, []).extend(replace(each, against=against) for each in found)
        if self.criteria.watches("values") and sample.base.reference:
            measured["values"] = [each for run in sample.runs for each in self.from_reference(run)]
        return measured

    def _grouped(self, readings: Sequence[Reading], mask: Mask, noise: float) -> list[Reading]:
        """Each result joins the newest one that it agrees with, so neighbours in two groups really differ."""
        latest: dict[int, Reading] = {}  # by cluster, the most recently joined last
        groups: dict[Hashable, int] = {}
        grouped = []
        for reading in readings:
            cluster = None
            if reading.finished and self.criteria.watches("values"):
                agreeing = (key for key in reversed(latest) if self._agree(latest[key], reading, mask, noise))
                cluster = next(agreeing, len(latest))
                latest.pop(cluster, None)
                latest[cluster] = reading
            state = (frozenset(reading.symptoms), cluster)
            group = -1 if reading.untestable else groups.setdefault(state, len(groups))
            grouped.append(replace(reading, group=group))
        return grouped

    def _agree(self, one: Reading, other: Reading, mask: Mask, noise: float) -> bool:
        found = self.differences(one.sample.base, other.sample.base, mask)
        if "values" not in one.symptoms and "values" not in other.symptoms:
            vouched = {output.name for output in one.sample.base.reference}
            found = [each for each in found if each.output not in vouched or each.kind != "numbers"]
        return first_beyond(found, noise) is None


def _result_key(run: Run) -> Hashable:
    return (run.arrays, run.outputs, run.reference) if run.outputs else run.stdout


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
    shown = {kind: first for kind, found in measured.items() if (first := first_beyond(found, lines[kind].allowance))}
    symptoms = {**reading.symptoms, **{kind: describe(difference) for kind, difference in shown.items()}}
    return replace(reading, symptoms=symptoms, differences=shown)


def _labelled(readings: Sequence[Reading]) -> list[Reading]:
    """Mark the bad ones. A symptom that every finished run shares (a floor) cannot tell one group from another."""
    shared: set[Symptom] = set()
    finished = [set(reading.symptoms) for reading in readings if reading.finished]
    if finished and any(set(reading.symptoms) != finished[0] for reading in readings if not reading.untestable):
        shared = set.intersection(*finished) - {"values"}
    return [replace(reading, bad=_is_bad(reading, shared)) for reading in readings]


def _is_bad(reading: Reading, shared: set[Symptom]) -> bool | None:
    if set(reading.symptoms) - shared:
        return True
    vouched = {output.name for output in reading.sample.base.reference}
    return False if vouched and all(output.name in vouched for output in reading.sample.base.outputs) else None
