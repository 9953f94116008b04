"""One `run` or `sweep`, from the first axis to the finding."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from bisect_env.errors import InfrastructureError, Interrupted
from bisect_env.investigate import (
    boundaries,
    culprits,
    faults,
    inconclusive,
    metadata,
    notes,
    outside,
    reproductions,
    seeds,
    slowness,
    switches,
    vendor_reports,
)
from bisect_env.investigate.axis_search import AxisSearch
from bisect_env.investigate.budget import OutOfBudget
from bisect_env.investigate.faults import Fault
from bisect_env.investigate.progress import Watcher
from bisect_env.investigate.proving import survey
from bisect_env.investigate.proving.proof import Proof
from bisect_env.investigate.sampler import Sampler
from bisect_env.investigate.session import Session
from bisect_env.model.finding import Boundary, Finding, Outcome
from bisect_env.model.pinning import Pinning
from bisect_env.model.record import Record, Shown
from bisect_env.pinning.proposals import propose
from bisect_env.search import Doubt
from bisect_env.settings.schema import OPTIONS, OUTPUT, SOURCES, Settings, key_of
from bisect_env.supply.sources import redact
from bisect_env.trials import jobs

_STRONGEST_FIRST: tuple[Outcome, ...] = ("found", "inconclusive", "everywhere", "none")


@dataclass(frozen=True)
class _Answer:
    """Of one search."""

    outcome: Outcome
    reason: str | None = None
    traceback: str | None = None
    fault: Fault | None = None
    """This and `tried` are of `everywhere`."""
    tried: Mapping[str, str] = field(default_factory=dict)


def investigate(session: Session, watcher: Watcher, *, every: bool) -> Record:
    return _Investigation(Sampler(session, watcher), every).run()


class _Investigation:
    def __init__(self, sampler: Sampler, every: bool) -> None:
        self._sampler, self._session, self._every = sampler, sampler.session, every
        self._planner = sampler.session.planner(sampler.session.backend.target)
        self._searches: list[AxisSearch] = []
        self._boundaries: list[Boundary] = []
        self._collector = reproductions.Collector()
        self._notes: list[str] = []
        self._stopped: OutOfBudget | Interrupted | None = None

    def run(self) -> Record:
        answers = []
        for planned in self._grid() if self._every else self._in_turn():
            checked = self._searched(planned)
            if metric := slowness.metric_that_moved(checked.search):
                self._sampler = self._sampler.measuring(metric)
                checked = self._searched(AxisSearch(self._sampler, planned.axis, planned.held, every=self._every))
            search = checked.search
            self._searches.append(search)
            carried = outside.carried_result(search.evidence.tested_runs())
            self._notes += [checked.note] if checked.note else []
            answers.append(self._answer(search, carried or checked.doubt))
            if self._stopped or search.broken or (answers[-1].outcome == "found" and not self._every):
                break
        answer = min(answers, key=lambda each: _STRONGEST_FIRST.index(each.outcome))
        search = self._searches[answers.index(answer)]
        if not self._boundaries and answer.fault:
            self._collector.add_everywhere(search, answer.fault)
        elif not self._boundaries and search.evidence.tested:
            self._collector.add_newest(search)
        return self._record(answer)

    def _record(self, answer: _Answer) -> Record:
        exhibits, kept = self._collector.exhibits, self._collector.trials
        reports = {}
        if self._may_go_on and exhibits:
            self._sampler.watcher.doing("asking for the vendors' environment reports")
            with contextlib.suppress(Interrupted):
                reports = vendor_reports.collect(self._session, kept)
        finding = self._finding(answer)
        packages = metadata.listings(self._session, finding, [each.setup.lock for each in self._sampler.trials()])
        finding = replace(finding, packages=packages)
        finding = replace(finding, pin=self._pin(finding, newer=False), newer_pin=self._pin(finding, newer=True))
        locks = [each.setup.lock for each in kept.values()] if exhibits else []
        case, wheels = metadata.case(self._session, exhibits, locks)
        shown = {folder: Shown(trial, reports.get(folder, {})) for folder, trial in kept.items()}
        return Record(self._with_the_cost(finding), case, self._sampler.trials(), shown, wheels)

    def _finding(self, answer: _Answer) -> Finding:
        session = self._session
        return Finding(
            outcome=answer.outcome,
            backend=session.backend.name,
            device=session.device,
            boundaries=tuple(self._boundaries),
            builds=0,
            runs=0,
            versions=tuple(
                replace(each, held=search.held) for search in self._searches for each in search.verdicts(measured=True)
            ),
            reason=answer.reason,
            traceback=answer.traceback,
            symptom=answer.fault.symptom if answer.fault else None,
            cured_by=switches.cures(answer.tried),
            tried=answer.tried,
            probe=session.question.probe.title,
            probe_digest=jobs.probe_digest(session.question.probe, session.settings),
            settings=_public(session.settings),
        )

    def _with_the_cost(self, finding: Finding) -> Finding:
        """Adds what is known only when nothing more will run."""
        session, budget = self._session, self._sampler.budget
        stopped: Literal["interrupted", "budget"] | None = None
        if self._stopped:
            stopped = "interrupted" if isinstance(self._stopped, Interrupted) else "budget"
        return replace(
            finding,
            builds=budget.builds,
            runs=session.runner.started,
            notes=tuple(dict.fromkeys([*session.notes, *self._notes])),
            stopped=stopped,
            seconds=round(budget.seconds, 1),
        )

    def _searched(self, planned: AxisSearch) -> seeds.Checked:
        """After the survey's runs the search starts anew from the store, just as a repeat of the command would."""
        asked: set[tuple[int, int]] = set()
        while True:
            checked = seeds.search_axis(planned)
            self._stopped = checked.search.stopped or self._stopped
            wanted = survey.wanted(checked.search).items() - asked if self._may_go_on and not checked.doubt else None
            if not wanted:
                return checked
            asked |= wanted
            # What the network denies here, the proof asks for again, and then says that it is missing.
            with self._until_stopped("The check for backports"), contextlib.suppress(InfrastructureError):
                survey.run(checked.search, dict(sorted(wanted)))
            if isinstance(self._stopped, Interrupted):
                return checked
            planned = AxisSearch(self._sampler, planned.axis, planned.held, every=self._every)

    def _pin(self, finding: Finding, *, newer: bool) -> Pinning | None:
        proposal = propose(finding, newer=newer)
        if proposal is None or not proposal.can_be_proved:
            return proposal.unproved("") if proposal else None
        line = proposal.timeline.axis, proposal.timeline.held
        proof = Proof(next(each for each in self._searches if (each.axis.name, each.held) == line), proposal)
        why = "--quick held it only against the runs of the search"
        try:
            with self._until_stopped("The proof of the pin"):
                proof.read_what_ran()
                if self._may_go_on:
                    proof.prove()
        except InfrastructureError as failure:  # the boundaries are worth having without it
            why = f"what it admits could not be run: {failure}"
        return proof.pinning(f"the search stopped first ({self._stopped})" if self._stopped else why)

    def _in_turn(self) -> Iterator[AxisSearch]:
        """While one axis is searched, those before it stay at their bad end, or else at their newest."""
        held: dict[str, str] = {}
        for name in self._planner.names:
            search = AxisSearch(self._sampler, self._planner.axis(name, held), dict(held), every=False)
            yield search
            if search.evidence.tested:
                held[name] = search.cells[search.evidence.bad_or_newest].value

    def _grid(self) -> Iterator[AxisSearch]:
        """Every line of the grid, in each direction. A cell's runs serve all the lines that cross in it."""
        planner = self._planner
        values = {name: [cell.value for cell in planner.axis(name).cells] for name in planner.names}
        for name in planner.names:
            others = [other for other in planner.names if other != name]
            for point in itertools.product(*(values[other] for other in others)):
                held = dict(zip(others, point, strict=True))
                yield AxisSearch(self._sampler, planner.axis(name, held), held, every=True)

    def _answer(self, search: AxisSearch, doubt: str | None) -> _Answer:
        """Also follows up and keeps its boundaries. A `doubt` makes it inconclusive, whatever the search says."""
        conclusion, evidence = search.conclusion(), search.evidence
        self._notes += notes.about(search, conclusion)
        if search.broken:
            return _Answer("inconclusive", inconclusive.broken_in_words(search, search.broken), search.broken.traceback)
        if conclusion.doubt != Doubt.TOO_NOISY:
            for edge in conclusion.edges:
                fault, direction = faults.fault_at(evidence, edge)
                boundary, pair = boundaries.describe_edge(search, edge, fault, direction), None
                if not (conclusion.doubt or doubt):
                    boundary, pair = self._explained(search, fault, boundary)
                self._boundaries.append(boundary)
                self._collector.add_boundary(search, fault, pair)
        if doubt:
            return _Answer("inconclusive", doubt)
        if conclusion.outcome == "inconclusive":
            readings = evidence.judgement.readings
            raised = [each for at in evidence.untestable if at in readings and (each := readings[at][0].raised)]
            traceback = raised[-1].traceback if raised and not search.stopped else None
            return _Answer("inconclusive", inconclusive.doubt_in_words(search, conclusion.doubt), traceback)
        if conclusion.outcome == "found":
            return _Answer("found")
        if conclusion.outcome == "everywhere":
            fault, detail = faults.common_fault(evidence)
            return _Answer("everywhere", detail, fault=fault, tried=self._try_switches(search, fault))
        question = self._session.question
        doubt = inconclusive.why_not_none(search, question.probe) or inconclusive.why_one_gpu_is_too_few(question)
        return _Answer("inconclusive" if doubt else "none", doubt)

    def _explained(
        self, search: AxisSearch, fault: Fault, boundary: Boundary
    ) -> tuple[Boundary, reproductions.Pair | None]:
        """With its culprits and cures, and the narrowest pair of environments that the search for them met."""
        pair, known = None, len(self._sampler.trials())
        if self._may_go_on:
            with self._until_stopped():
                boundary = culprits.blame(search, fault, boundary)
                pair = reproductions.narrowest(search, fault, boundary.culprits, self._sampler.trials()[known:])
        tried = self._try_switches(search, fault)
        return replace(boundary, cured_by=switches.cures(tried), tried=tried), pair

    def _try_switches(self, search: AxisSearch, fault: Fault) -> dict[str, str]:
        tried: dict[str, str] = {}
        if self._may_go_on:
            with self._until_stopped():
                tried.update(switches.try_switches(search, fault))
        return tried

    @property
    def _may_go_on(self) -> bool:
        return not (self._session.settings.quick or self._stopped)

    @contextlib.contextmanager
    def _until_stopped(self, what: str = "The search for culprits and cures") -> Iterator[None]:
        try:
            yield
        except (OutOfBudget, Interrupted) as stop:
            self._stopped = stop
            self._notes.append(f"{what} is unfinished: {stop}.")


def _public(settings: Settings) -> dict[str, Any]:
    """What was set, less the sources and the output, which name this machine's places."""
    usual = Settings()
    given = {each.name: getattr(settings, each.name) for each in fields(settings)}
    kept = {name: value for name, value in given.items() if OPTIONS[name].group not in (SOURCES, OUTPUT)}
    del kept["ray"]
    kept["with_"] = tuple(map(redact, settings.with_))
    return {key_of(name): value for name, value in kept.items() if value != getattr(usual, name)}
