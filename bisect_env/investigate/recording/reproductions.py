"""Picks what a bundle reproduces: the two environments that differ least, and a run of each (a `Reproduction`)."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from bisect_env.backends import standalone
from bisect_env.compare import costs
from bisect_env.compare.judge import Reading
from bisect_env.investigate.judging.evidence import Evidence
from bisect_env.investigate.judging.faults import Fault
from bisect_env.investigate.searching.answer import Answer, Pair
from bisect_env.investigate.searching.axis_search import AxisSearch
from bisect_env.model.finding import Difference
from bisect_env.model.record import Launch, Reproduction, Side
from bisect_env.model.run import Labelled, Trial
from bisect_env.trials import jobs

_SAMPLES_KEPT = 3


def collect(answer: Answer) -> tuple[list[Reproduction], dict[str, Trial]]:
    """Returns what a bundle reproduces, and the runs to keep with their arrays, by their path in the results folder."""
    collector = _Collector()
    for each in answer.located:
        collector.add_boundary(each.search, each.fault, each.closest)
    if not answer.located and answer.fault:
        collector.add_everywhere(answer.search, answer.fault)
    elif not answer.located and answer.search.evidence.tested:
        collector.add_newest(answer.search)
    return collector.reproductions, collector.trials


class _Collector:
    def __init__(self) -> None:
        self.reproductions: list[Reproduction] = []
        self.trials: dict[str, Trial] = {}
        """By their path in the results folder."""

    def add_boundary(self, search: AxisSearch, fault: Fault, pair: Pair | None) -> None:
        """Both sides of the boundary are kept, and those of a closer `pair`, which is then the one to reproduce."""
        place, evidence = f"boundaries/{len(self.reproductions) + 1}", search.evidence
        folders = {min(fault.sides): f"{place}/before", max(fault.sides): f"{place}/after"}
        setups = {at: search.labelled(at) for at in fault.sides}
        shown = list(fault.sides)
        for index, (label, setup) in enumerate(pair or ()):
            if setup != search.setups[shown[index]]:  # a mixture, which is judged past the end of the axis
                at = shown[index] = evidence.size
                setups[at], folders[at] = (label, setup), f"{place}/{('good', 'bad')[index]}"
                samples = {**evidence.samples, at: search.sampler.samples(label, setup)}
                evidence = replace(evidence, size=at + 1, samples=samples)
        if not set(shown) <= evidence.tested.keys():
            shown, evidence = list(fault.sides), search.evidence
        good, bad = shown
        chosen = {
            fault.sides[0]: _clean_first(search.evidence, fault.sides[0]),
            fault.bad: _led_by(fault.shown, search.evidence.tested[fault.bad]),
        }
        chosen.setdefault(good, _clean_first(evidence, good))
        if bad not in chosen:
            chosen[bad] = _led_by(_showing(evidence, fault, good, bad), evidence.tested[bad])
        chosen[good] = _same_seed_first(chosen[good], chosen[bad][0])
        sides = {at: self._side(search, folders[at], setups[at], readings) for at, readings in chosen.items()}
        difference = _difference(evidence, fault, chosen[good][0], chosen[bad])
        self.reproductions.append(Reproduction(fault.symptom, sides[bad], sides[good], difference, fault.rate))

    def add_everywhere(self, search: AxisSearch, fault: Fault) -> None:
        readings = _led_by(fault.shown, search.evidence.tested[fault.bad])
        side = self._side(search, "everywhere", search.labelled(fault.bad), readings)
        difference = _difference(search.evidence, fault, None, readings)
        self.reproductions.append(Reproduction(fault.symptom, side, None, difference, fault.rate))

    def add_newest(self, search: AxisSearch) -> None:
        at = max(search.evidence.tested)
        self.trials["newest"] = Trial(*search.labelled(at), (search.evidence.usual(at).sample,))

    def _side(self, search: AxisSearch, folder: str, named: Labelled, readings: Sequence[Reading]) -> Side:
        runner, (label, setup), modes = search.sampler.runner, named, readings[0].sample.modes
        self.trials[folder] = Trial(label, setup, tuple(each.sample for each in readings[:_SAMPLES_KEPT]))
        started = [jobs.job_for(runner.probe, setup, mode, runner.supplies) for mode in modes]
        launches = tuple(Launch(job.probe.command, job.probe.args, job.offered, job.params, job.env) for job in started)
        specs = standalone.python_specs(setup.lock, runner.supplies.conda)
        return Side(folder, launches, tuple(specs), _medians(search, readings))


def _clean_first(evidence: Evidence, at: int) -> list[Reading]:
    return _led_by(evidence.usual(at), evidence.tested[at])


def _same_seed_first(good: Sequence[Reading], bad: Reading) -> list[Reading]:
    """A bundle gives both sides one seed."""
    return sorted(good, key=lambda each: (each.group, each.sample.seed) != (good[0].group, bad.sample.seed))


def _led_by(first: Reading, readings: Sequence[Reading]) -> list[Reading]:
    """Next comes one with another result, if there is one: instability takes two runs to show."""
    others = [each for each in readings if each.sample.runs != first.sample.runs]
    return [first, *sorted(others, key=lambda each: (not each.finished, each.group == first.group))]


def _showing(evidence: Evidence, fault: Fault, good: int, bad: int) -> Reading:
    clean, symptom = evidence.usual(good), fault.symptom
    return max(
        evidence.tested[bad],
        key=lambda each: (each.gravity(symptom) > clean.gravity(symptom), each.group != clean.group),
    )


def _difference(evidence: Evidence, fault: Fault, clean: Reading | None, bad: Sequence[Reading]) -> Difference | None:
    """Inside the bad side's environment or else from the good side's result."""
    if own := bad[0].differences.get(fault.symptom):
        return own
    other = {"values": clean, "unstable": next(iter(bad[1:]), None)}.get(fault.symptom)
    if other is None or not (other.finished and bad[0].finished):
        return None
    return evidence.first_difference(other.sample.base, bad[0].sample.base)


def _medians(search: AxisSearch, readings: Sequence[Reading]) -> tuple[float, ...]:
    criteria, read = search.sampler.judge.criteria, search.sampler.read
    if not criteria.watches("metric"):
        return ()
    by_mode = zip(*(each.sample.runs for each in readings if each.finished), strict=True)
    return tuple(statistics.median(costs.cost(run, criteria, read) for run in runs) for runs in by_mode)
