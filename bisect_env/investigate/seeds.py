"""Checks the answer of a seeded search with other seeds, where its runs drew random numbers.

A failure with one seed is real, but a pass says nothing of other draws. So two kinds of answer are checked:

- Nothing was found. The axis is searched again, with seed n for each version's nth sample.
- A steady boundary whose two sides drew different numbers. Both sides run with a few other seeds, and unless the
  boundary holds for all of them, the axis is searched again in the same way.

Versions are compared seed by seed, so a probe that merely prints random numbers shows no difference.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from bisect_env.compare import streams
from bisect_env.compare.judge import Judge
from bisect_env.compare.results import first_beyond
from bisect_env.errors import Interrupted
from bisect_env.investigate.axis_search import AxisSearch
from bisect_env.investigate.budget import OutOfBudget
from bisect_env.investigate.evidence import Evidence
from bisect_env.investigate.experiment import Experiment
from bisect_env.investigate.faults import Fault, fault_at
from bisect_env.model.run import Labelled, Run
from bisect_env.search import Conclusion, Doubt
from bisect_env.search.subset import Answer
from bisect_env.trials.jobs import OTHER_SEED


@dataclass(frozen=True)
class Checked:
    search: AxisSearch
    """The search whose answer counts."""
    note: str | None = None
    doubt: str | None = None
    """Why that answer cannot be trusted."""


@dataclass(frozen=True)
class _Disagreement:
    """Two versions that agree with seed 0, and not with this one."""

    older: int
    newer: int
    seed: int
    draws_differ: bool


def check(seeded: AxisSearch) -> Checked:
    """`seeded` has been searched with seed 0."""
    if seeded.sampler.session.settings.no_seed or not _drew(seeded.evidence.tested_runs()):
        return Checked(seeded)
    if seeded.stopped or seeded.broken or seeded.sampler.baseline:  # a baseline holds the outputs of one seed
        return _unchecked(seeded)
    if _found_nothing(seeded.conclusion()):
        return _check_absence(seeded)
    return _check_boundaries(seeded)


def _check_absence(seeded: AxisSearch) -> Checked:
    varied = _search_for_symptoms(seeded)
    if not _found_nothing(varied.conclusion()):
        return Checked(varied, _searched_again(seeded))
    if differing := _first_disagreement(seeded, varied):
        older, newer, seed = seeded.label(differing.older), seeded.label(differing.newer), differing.seed
        seen = f"{older} and {newer} agree with seed 0 and differ with seed {seed}"
        if differing.draws_differ:
            return _search_for_values(seeded, seen)
        reseeded = seeded.again(seed, seeded.sampler.judge)
        if not _found_nothing(reseeded.conclusion()):
            checked = _check_boundaries(reseeded)
            note = f"{seen}, so the search was made again with that seed."
            return replace(checked, note=note) if checked.search is reseeded else checked
    seeds = max(map(len, varied.evidence.samples.values())) - 1
    note = f"The probe draws random numbers, so it also ran with up to {seeds} other seeds, which showed no more."
    return Checked(seeded, note if seeds else None)


def _check_boundaries(search: AxisSearch) -> Checked:
    faults = [fault_at(search.evidence, edge)[0] for edge in search.conclusion().edges if not edge.flaky]
    doubtful = [fault for fault in faults if _could_be_chance(search, fault)]
    if not doubtful:
        return _unchecked(search)
    # Where chance alone makes the sides differ, it does so for at most half of all seeds.
    count = math.ceil(-math.log2(1 - search.goal.confidence))
    seeds = [seed for seed in range(count + 1) if seed != search.sampler.seed][:count]
    for fault in doubtful:
        try:
            refuting = next((seed for seed in seeds if not _holds(search, fault, seed)), None)
        except (OutOfBudget, Interrupted) as stop:
            search.stopped = stop
            return Checked(search)
        if refuting is None:
            continue
        if fault.tests or fault.symptom in fault.shown.symptoms:
            return Checked(_search_for_symptoms(search), _searched_again(search))
        older, newer = map(search.label, sorted(fault.sides))
        return _search_for_values(
            search, f"{older} and {newer} differ with seed {search.sampler.seed} and agree with seed {refuting}"
        )
    return Checked(search, f"The two sides draw different random numbers, and differ with {count} other seeds too.")


def _search_for_symptoms(seeded: AxisSearch) -> AxisSearch:
    """Those that a sample shows by itself: all but a change of values between versions."""
    sampler = seeded.sampler
    return seeded.again(None, Judge(sampler.judge.criteria, sampler.read, seeded.evidence.judgement.learned))


def _search_for_values(seeded: AxisSearch, seen: str) -> Checked:
    """The judge leaves out what varies with the seed on every version. What varies on only some is a flaky fault."""
    sampler = seeded.sampler
    varied = seeded.again(None, Judge(replace(sampler.judge.criteria, check="values"), sampler.read))
    if varied.stopped or varied.conclusion().outcome == "found":
        return Checked(varied, _searched_again(seeded))
    advice = "make the probe's inputs with a generator of its own, or add an assertion"
    return Checked(seeded, doubt=f"{seen}; they draw different random numbers, so that may be chance: {advice}")


def _found_nothing(conclusion: Conclusion) -> bool:
    return conclusion.outcome == "none" or conclusion.doubt == Doubt.BAD_NOT_REPRODUCED


def _drew(runs: Iterable[Run]) -> bool:
    """From a seeded generator. A run that was killed could not say."""
    return any(run.seeded and run.exit_code is not None for run in runs)


def _first_disagreement(seeded: AxisSearch, varied: AxisSearch) -> _Disagreement | None:
    known, tested = seeded.evidence, varied.evidence.tested
    if not known.judge.criteria.compares_versions or not tested:
        return None
    anchor = seeded.goal.good if seeded.goal.good in tested else min(tested)
    expected = {each.sample.seed: each.sample.base for each in tested[anchor] if each.finished}
    for at in dict.fromkeys([max(tested), *tested]):  # the ends have most runs
        if {at, anchor} <= known.tested.keys() and known.usual(at).group != known.usual(anchor).group:
            continue
        for sample in (each.sample for each in tested[at] if each.finished):
            twin = expected.get(sample.seed)
            if twin and _values_differ(known, twin, sample.base):
                draws_differ = bool(streams.differing(twin, sample.base))
                return _Disagreement(min(anchor, at), max(anchor, at), sample.seed, draws_differ)
    return None


def _values_differ(known: Evidence, one: Run, other: Run) -> bool:
    """Outputs that have a reference were judged by that."""
    judged = {output.name for output in one.reference}
    found = known.differences(one, other)
    return first_beyond((each for each in found if each.output not in judged), known.judgement.noise) is not None


def _could_be_chance(search: AxisSearch, fault: Fault) -> bool:
    """Two sides that drew the same numbers differ for a reason of their own."""
    good, bad = (search.evidence.usual(at).sample.runs for at in fault.sides)
    return fault.symptom != "metric" and any(map(streams.differing, good, bad)) and _drew([*good, *bad])


def _holds(search: AxisSearch, fault: Fault, seed: int) -> bool:
    """A seed with which a side cannot be tested is no evidence against the boundary."""

    def reseeded(at: int) -> Labelled:
        setup = search.setups[at]
        return f"{search.label(at)} with seed {seed}", replace(setup, env={**setup.env, OTHER_SEED: str(seed)})

    good, bad = map(reseeded, fault.sides)
    experiment = Experiment(search, fault, new_environments=False)
    if experiment.answer(bad, baseline=good) == Answer.CURED:
        return False
    return not (fault.tests and experiment.answer(good) == Answer.STILL_BAD)  # tests are not judged by a baseline


def _searched_again(seeded: AxisSearch) -> str:
    changes = [
        f"{seeded.cells[each.before].value} -> {seeded.cells[each.after].value}" for each in seeded.conclusion().edges
    ]
    seen = f"the result changed at {', '.join(changes)}" if changes else "nothing showed"
    return (
        f"With one fixed seed {seen}. The probe draws random numbers, so this answer is from a second search, with "
        "another seed for each run."
    )


def _unchecked(search: AxisSearch) -> Checked:
    """Repeats with one seed are no evidence about other draws. A flaky fault that was found needed none."""
    edges = search.conclusion().edges
    if edges and all(edge.flaky for edge in edges):
        return Checked(search)
    return Checked(
        search,
        "Seeds were fixed, so this holds for one set of random numbers. A fault that shows only for some would be "
        f"{'missed or misplaced' if edges else 'seen always or never'}: search for it with --no-seed.",
    )
