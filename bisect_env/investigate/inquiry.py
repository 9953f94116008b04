"""One `run` or `sweep`, from the first axis to the finding."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from bisect_env.errors import Interrupted
from bisect_env.investigate import (
    boundaries,
    conditions,
    culprits,
    device,
    exhibits,
    premises,
    provenance,
    remarks,
    seeds,
)
from bisect_env.investigate.bench import Bench
from bisect_env.investigate.boundaries import Fault
from bisect_env.investigate.lab import Lab
from bisect_env.investigate.progress import OutOfBudget, Watcher
from bisect_env.investigate.track import Track
from bisect_env.model.finding import Boundary, Finding, Outcome, Symptom
from bisect_env.model.record import Record, Shown
from bisect_env.search import Doubt
from bisect_env.settings.schema import OPTIONS, OUTPUT, SOURCES, Settings, key_of
from bisect_env.supply.sources import redact
from bisect_env.trials import jobs

_STRONGEST_FIRST: tuple[Outcome, ...] = ("found", "inconclusive", "everywhere", "none")


@dataclass(frozen=True)
class _Answer:
    """Of one track."""

    outcome: Outcome
    reason: str | None = None
    traceback: str | None = None
    symptom: Symptom | None = None
    tried: Mapping[str, str] = field(default_factory=dict)
    fault: Fault | None = None


def investigate(bench: Bench, watcher: Watcher, *, every: bool) -> Record:
    return _Inquiry(Lab(bench, watcher), every).record()


class _Inquiry:
    def __init__(self, lab: Lab, every: bool) -> None:
        self._lab, self._bench, self._every = lab, lab.bench, every
        self._planner = lab.bench.planner(lab.bench.backend.target)
        self._tracks: list[Track] = []
        self._boundaries: list[Boundary] = []
        self._gallery = exhibits.Gallery()
        self._notes: list[str] = []
        self._stopped: OutOfBudget | Interrupted | None = None

    def record(self) -> Record:
        answers = []
        for seeded in self._grid() if self._every else self._in_turn():
            seeded.search()
            checked = seeds.check(seeded)
            track = checked.track
            self._tracks.append(track)
            self._stopped = track.stopped
            self._notes += [checked.note] if checked.note else []
            answers.append(self._answer(track, checked.doubt))
            if self._stopped or track.broken or (answers[-1].outcome == "found" and not self._every):
                break
        answer, bench = min(answers, key=lambda each: _STRONGEST_FIRST.index(each.outcome)), self._bench
        self._exhibit(answer, self._tracks[answers.index(answer)])
        trials = self._gallery.trials
        reports = self._reports()
        finding = Finding(
            outcome=answer.outcome,
            backend=bench.backend.name,
            device=bench.device,
            boundaries=tuple(self._boundaries),
            builds=self._lab.budget.builds,
            runs=bench.runner.started,
            versions=tuple(
                replace(each, held=track.held) for track in self._tracks for each in track.verdicts(measured=True)
            ),
            reason=answer.reason,
            traceback=answer.traceback,
            symptom=answer.symptom,
            cured_by=conditions.cures(answer.tried),
            tried=answer.tried,
            notes=tuple(dict.fromkeys([*bench.notes, *self._notes])),
            probe=bench.question.probe.title,
            probe_digest=jobs.probe_digest(bench.question.probe, bench.settings),
            settings=_public(bench.settings),
            stopped="interrupted" if isinstance(self._stopped, Interrupted) else "budget" if self._stopped else None,
            seconds=round(self._lab.budget.seconds, 1),
        )
        locks = [each.setup.lock for each in trials.values()] if self._gallery.exhibits else []
        case, wheels = provenance.case(bench, self._gallery.exhibits, locks)
        shown = {folder: Shown(trial, reports.get(folder, {})) for folder, trial in trials.items()}
        return Record(finding, case, self._lab.trials(), shown, wheels)

    def _exhibit(self, answer: _Answer, track: Track) -> None:
        """What stands for an answer that has no boundary."""
        if not self._boundaries and answer.fault:
            self._gallery.add_everywhere(track, answer.fault)
        elif not self._boundaries and track.evidence.tested:
            self._gallery.add_newest(track)

    def _reports(self) -> dict[str, dict[str, str]]:
        if self._may_go_on and self._gallery.exhibits:
            self._lab.watcher.doing("asking for the vendors' environment reports")
            with contextlib.suppress(Interrupted):
                return provenance.vendor_reports(self._bench, self._gallery.trials)
        return {}

    def _in_turn(self) -> Iterator[Track]:
        """While one axis is searched, those before it stay at their bad end, or else at their newest."""
        held: dict[str, str] = {}
        for name in self._planner.names:
            track = Track(self._lab, self._planner.axis(name, held), dict(held), every=False)
            yield track
            if tested := track.evidence.tested:
                held[name] = track.cells[track.goal.bad if track.goal.bad in tested else max(tested)].value

    def _grid(self) -> Iterator[Track]:
        """Every line of the grid, in each direction. A cell's runs serve all the lines that cross in it."""
        planner = self._planner
        values = {name: [cell.value for cell in planner.axis(name).cells] for name in planner.names}
        for name in planner.names:
            others = [other for other in planner.names if other != name]
            for point in itertools.product(*(values[other] for other in others)):
                held = dict(zip(others, point, strict=True))
                yield Track(self._lab, planner.axis(name, held), held, every=True)

    def _answer(self, track: Track, doubt: str | None) -> _Answer:
        conclusion, evidence = track.conclusion(), track.evidence
        self._notes += remarks.notes(track, conclusion)
        if track.broken:
            return _Answer("inconclusive", remarks.broken_in_words(track, track.broken), track.broken.traceback)
        if conclusion.doubt != Doubt.TOO_NOISY:
            for edge in conclusion.edges:
                fault, direction = boundaries.fault_at(evidence, edge)
                boundary = boundaries.describe_edge(track, edge, fault, direction)
                boundary, pair = (
                    (boundary, None) if conclusion.doubt or doubt else self._explained(track, fault, boundary)
                )
                self._boundaries.append(boundary)
                self._gallery.add_boundary(track, fault, pair)
        if doubt:
            return _Answer("inconclusive", doubt)
        if conclusion.outcome == "inconclusive":
            raised = [first.raised for at in evidence.untestable if (first := evidence.first(at)) and first.raised]
            traceback = raised[-1].traceback if raised and not track.stopped else None
            return _Answer("inconclusive", remarks.doubt_in_words(track, conclusion.doubt), traceback)
        if conclusion.outcome == "found":
            return _Answer("found")
        if conclusion.outcome == "everywhere":
            fault, detail = boundaries.common_fault(evidence, track.goal)
            return _Answer("everywhere", detail, symptom=fault.symptom, tried=self._switches(track, fault), fault=fault)
        question = self._bench.question
        doubt = premises.why_not_none(evidence, question.probe) or device.why_one_gpu_is_too_few(question)
        return _Answer("inconclusive" if doubt else "none", doubt)

    def _explained(self, track: Track, fault: Fault, boundary: Boundary) -> tuple[Boundary, exhibits.Pair | None]:
        pair, known = None, len(self._lab.trials())
        if self._may_go_on:
            with self._until_stopped():
                boundary = culprits.blame(track, fault, boundary)
                pair = exhibits.narrowest(track, fault, boundary.culprits, self._lab.trials()[known:])
        tried = self._switches(track, fault)
        return replace(boundary, cured_by=conditions.cures(tried), tried=tried), pair

    def _switches(self, track: Track, fault: Fault) -> dict[str, str]:
        tried: dict[str, str] = {}
        if self._may_go_on:
            with self._until_stopped():
                tried.update(conditions.try_switches(track, fault))
        return tried

    @property
    def _may_go_on(self) -> bool:
        return not (self._bench.settings.quick or self._stopped)

    @contextlib.contextmanager
    def _until_stopped(self) -> Iterator[None]:
        try:
            yield
        except (OutOfBudget, Interrupted) as stop:
            self._stopped = stop
            self._notes.append(f"The search for culprits and cures is unfinished: {stop}.")


def _public(settings: Settings) -> dict[str, Any]:
    """What was set, less the sources and the output, which name this machine's places."""
    usual = Settings()
    given = {each.name: getattr(settings, each.name) for each in fields(settings)}
    kept = {name: value for name, value in given.items() if OPTIONS[name].group not in (SOURCES, OUTPUT)}
    del kept["ray"]
    kept["with_"] = tuple(map(redact, settings.with_))
    return {key_of(name): value for name, value in kept.items() if value != getattr(usual, name)}
