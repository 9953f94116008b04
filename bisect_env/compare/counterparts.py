"""Measures the errors that one sample shows by itself, by comparing each run with its counterparts.

A counterpart is what a run should equal: the same run on the CPU, in the first variant or in a second process; the
result of `reference()`; or the run on another machine that `--baseline` holds.
"""

import functools
import operator
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bisect_env.compare import floors, mode_text, versions
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.deltas import Delta
from bisect_env.compare.mode_text import ModeText
from bisect_env.compare.noise import Learner, Noise, Runs
from bisect_env.compare.table import FAINT, Table
from bisect_env.model.finding import Difference, Symptom
from bisect_env.model.run import Mode, Run, Sample

ErrorsBySymptom = Mapping[Symptom, floors.Errors]


@dataclass(frozen=True)
class Drawn:
    """The columns that follow from random numbers, which two runs drew differently."""

    generators: tuple[str, ...]
    columns: Mapping[str, str]
    """Each key, with its name."""


@dataclass(frozen=True)
class _Pair:
    kind: Symptom
    expected: Run
    actual: Run
    against: str
    hidden: ModeText | None
    modes: tuple[Mode, Mode] | None = None
    """None where the expected run is a baseline's."""


class Counterparts:
    def __init__(self, criteria: Criteria, table: Table, read: Read, controls: Mapping[int, Sequence[Run]]) -> None:
        self._criteria, self._table, self._read, self._controls = criteria, table, read, controls
        self._learners: dict[ModeText | None, Learner] = {}
        """What a mode says about itself changes the lines, so each way of hiding that has a table of its own."""
        self.noise: dict[ModeText | None, Noise] = {}
        self._pairs: dict[Hashable, tuple[Sample, list[_Pair]]] = {}
        self._drawn: dict[tuple[int, int], Drawn] = {}
        self._excused: dict[str, int] = {}
        self._measured: dict[Hashable, ErrorsBySymptom] = {}
        self.left_out: set[str] = set()
        """In words, what the modes say about themselves."""

    def leave_out(self, expected: Run, actual: Run, drawn: Drawn) -> None:
        """From now on, ignore these parts when comparing these two runs."""
        self._drawn[self._table.identity(expected), self._table.identity(actual)] = drawn
        self._measured.clear()

    @property
    def drawn(self) -> list[Drawn]:
        return list(self._drawn.values())

    def learn(self, samples: Mapping[int, Sequence[Sample]], runs: Runs) -> list[Noise]:
        """What is noise between counterparts, from `runs`, which are repeats by position. Call it before `measure`."""
        pairs = [pair for some in samples.values() for pair in self._pairs_of(some[0])]
        learned = {}
        for hidden in dict.fromkeys(pair.hidden for pair in pairs):
            own = [(pair.expected, pair.actual) for pair in pairs if pair.hidden == hidden]
            learned[hidden] = self._learner(hidden).learn(runs, own)
        if any(not each.agrees_with(self.noise.get(hidden)) for hidden, each in learned.items()):
            self._measured.clear()
        self.noise |= learned
        return list(learned.values())

    def excuse_unclear_lines(self, samples: Sequence[Sample]) -> str | None:
        """From now on, ignore the lines that may only tell the mode, and differ in every sample.

        They may be a result too, so this returns a doubt about finding nothing else.
        """
        unclear = [self._unclear(sample) for sample in samples]
        common = [key for key in (unclear[0] if unclear else ()) if all(key in each for each in unclear)]
        excused = {key: functools.reduce(operator.and_, (each[key].step.rows for each in unclear)) for key in common}
        if excused != self._excused:
            self._excused = excused
            self._measured.clear()
        if not common:
            return None
        example = unclear[0][common[0]].difference
        return (
            f"on every version the probe prints {example.expected!r} on one device or variant and {example.actual!r} "
            "on the other, which was not compared. If that only says where it ran, leave it out with --ignore. If it "
            "is a result, print a label before it"
        )

    def measure(self, sample: Sample) -> ErrorsBySymptom:
        """Leaves out the errors that are too small to affect any limit."""
        if (key := _key(sample)) not in self._measured:
            found = self.differences(sample).items()
            self._measured[key] = {kind: floors.Errors([e for e in some if e.exceeds(FAINT)]) for kind, some in found}
        return self._measured[key]

    def differences(self, sample: Sample) -> dict[Symptom, list[Difference]]:
        found: dict[Symptom, list[Difference]] = {}
        by_baseline: dict[str, list[Difference]] = {}
        for pair in self._pairs_of(sample):
            own = found.setdefault(pair.kind, []) if pair.modes else by_baseline.setdefault(_baseline_of(pair), [])
            own += (replace(each, against=pair.against) for each in self._between(pair))
        if sample.base.reference and self._criteria.watches("values") and not self._criteria.bad_if:
            for mode, run in zip(sample.modes, sample.runs, strict=True):
                label = f"{mode.label} against reference()" if len(sample.modes) > 1 else "reference()"
                differences = Noise().remove_from(self._table.from_reference(run))
                found.setdefault("values", []).extend(replace(each, against=label) for each in differences)
        if by_baseline:
            found.setdefault("values", []).extend(min(by_baseline.values(), key=floors.worst))
        return found

    def near_reference(self, run: Run) -> set[str]:
        """The outputs that have a reference, and differ from it by no more than a loss of precision."""
        wrong = (each.difference for each in self._table.from_reference(run) if floors.is_wrong(each.difference))
        return {output.name for output in run.reference} - {each.output for each in wrong}

    def across_devices(self, expected: Run, actual: Run) -> Table:
        """The table in which these two are compared."""
        return self._learner(mode_text.of_devices(expected, actual)).table

    def _learner(self, hidden: ModeText | None) -> Learner:
        if hidden not in self._learners:
            table = Table(self._criteria, self._read, hidden) if hidden else self._table
            self._learners[hidden] = Learner(table, self._criteria, self._controls)
        return self._learners[hidden]

    def _pairs_of(self, sample: Sample) -> list[_Pair]:
        if (key := _key(sample)) not in self._pairs:  # the entry keeps the sample alive, and so its ids unique
            self._pairs[key] = sample, [*self._between_modes(sample), *self._with_baselines(sample)]
        return self._pairs[key][1]

    def _between_modes(self, sample: Sample) -> Iterator[_Pair]:
        for kind, one, other in pairs(sample):
            if self._criteria.watches(kind):
                modes, runs = (sample.modes[one], sample.modes[other]), (sample.runs[one], sample.runs[other])
                hidden, against = None, "a second run"
                if kind != "unstable":
                    hidden = mode_text.of_devices(*runs) if kind == "devices" else mode_text.of_variants(*modes)
                    against = f"{modes[1].label} against {modes[0].label}"
                yield _Pair(kind, *runs, against, hidden, modes)

    def _with_baselines(self, sample: Sample) -> Iterator[_Pair]:
        for baseline in sample.baseline if self._criteria.watches("values") else ():
            for mode, expected, actual in zip(sample.modes, baseline.runs, sample.runs, strict=True):
                against = (
                    f"{mode.label} against {baseline.label}" if len(sample.modes) > 1 else f"against {baseline.label}"
                )
                alike = (expected, actual) if expected.said else _as_far_as_kept(expected, actual)
                yield _Pair("values", *alike, against, mode_text.of_devices(expected, actual))

    def _deltas(self, pair: _Pair) -> list[Delta]:
        table, noise = self._learner(pair.hidden).table, self.noise.get(pair.hidden, Noise())
        if pair.hidden and any(table.outline(run).tells_its_mode for run in (pair.expected, pair.actual)):
            self.left_out.add(pair.hidden.note)
        drawn = self._drawn.get((self._table.identity(pair.expected), self._table.identity(pair.actual)))
        found = filter(noise.counts, table.between(pair.expected, pair.actual))
        return [each for each in found if not (drawn and each.follows_from(drawn.columns))]

    def _between(self, pair: _Pair) -> list[Difference]:
        excused = self._excused if pair.modes else {}
        deltas = (
            each
            for each in self._deltas(pair)
            if each.step.rows & ~excused.get(each.heading.key, 0) or not each.step.rows
        )
        return Noise().remove_from(list(deltas))

    def _unclear(self, sample: Sample) -> dict[str, Delta]:
        return {
            each.heading.key: each
            for pair in self._pairs_of(sample)
            if pair.modes and pair.hidden
            for each in self._deltas(pair)
            if each.heading.form != "array" and mode_text.may_tell_the_mode(each.difference, *pair.modes)
        }


def _key(sample: Sample) -> Hashable:
    return *map(id, sample.runs), *map(id, sample.baseline)


def _as_far_as_kept(expected: Run, actual: Run) -> tuple[Run, Run]:
    """Where only its text was kept, only text is compared with it, and only the outputs that it recorded.

    Format 1 had no indexes, masks or pictures, and kept the values under a mask, which are now zeros.
    """
    known = {versions.hidden_in(each.name, expected) for each in expected.outputs}
    new = {each.name for each in actual.outputs if versions.hidden_in(each.name, actual) not in known}
    masked = {name.rpartition(".")[0] or "result" for name in new if name.rpartition(".")[2] == "mask"}
    kept = [
        tuple(each for each in run.outputs if each.name not in left_out)
        for run, left_out in ((expected, masked), (actual, new | masked))
    ]
    return replace(expected, outputs=kept[0]), replace(actual, outputs=kept[1], said=None, objects=None)


def _baseline_of(pair: _Pair) -> str:
    return pair.against.partition("against ")[2]


def pairs(sample: Sample) -> Iterator[tuple[Symptom, int, int]]:
    """The modes that differ in one respect only: the symptom if they disagree, the expected mode and the actual one."""
    first = sample.modes[0]
    for index, mode in enumerate(sample.modes):
        counterparts: list[tuple[Symptom, object]] = [
            ("devices", replace(mode, device=first.device)),
            ("variants", replace(mode, variant=first.variant)),
            ("unstable", replace(mode, copy=0)),
        ]
        yield from (
            (kind, sample.modes.index(counterpart), index) for kind, counterpart in counterparts if counterpart != mode
        )
