"""An edge of the search, in the user's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bisect_env.compare import streams, suite
from bisect_env.compare.reading import Failure, Reading
from bisect_env.compare.results import Mask, first_beyond
from bisect_env.compare.wording import describe, new_warnings
from bisect_env.errors import Interrupted
from bisect_env.investigate.axis_search import AxisSearch
from bisect_env.investigate.evidence import Evidence
from bisect_env.investigate.progress import OutOfBudget
from bisect_env.model.environment import Lock
from bisect_env.model.finding import SYMPTOMS, Boundary, Change, Difference, Direction, Hits, Symptom
from bisect_env.search import Edge, Goal


@dataclass(frozen=True)
class Fault:
    """A symptom, and where to see it. Where nothing says which side is right, the newer counts as bad."""

    symptom: Symptom
    bad: int
    good: int | None
    shown: Reading
    rate: float = 1.0
    """The share of the bad side's runs that show it, put low."""
    tests: Mapping[str, Failure] = field(default_factory=dict)
    """Under pytest: those that fail on the bad side only."""


def fault_at(evidence: Evidence, edge: Edge) -> tuple[Fault, Direction]:
    if edge.flaky:
        return _flaky(evidence, edge), "fixed" if edge.bad_side == "before" else "introduced"
    before, after = evidence.usual(edge.before), evidence.usual(edge.after)
    if before.finished and after.finished and before.failing.keys() != after.failing.keys():
        # Where one test is mended as another breaks, the break is the news, unless a fix is being looked for.
        broken, mended = _only_in(after, before), _only_in(before, after)
        if broken and not (mended and edge.bad_side == "before"):
            return Fault(_gravest(broken), edge.after, edge.before, after, tests=broken), "introduced"
        return Fault(_gravest(mended), edge.before, edge.after, before, tests=mended), "fixed"
    symptom = next((kind for kind in SYMPTOMS if before.gravity(kind) != after.gravity(kind)), None)
    side = edge.bad_side
    if symptom is not None:
        side = "before" if before.gravity(symptom) > after.gravity(symptom) else "after"
    if side == "before":
        return Fault(symptom or "values", edge.before, edge.after, before), "fixed"
    return Fault(symptom or "values", edge.after, edge.before, after), "introduced" if side else "changed"


def _only_in(reading: Reading, other: Reading) -> dict[str, Failure]:
    return {key: failure for key, failure in reading.failing.items() if key not in other.failing}


def _gravest(tests: Mapping[str, Failure]) -> Symptom:
    return min((each.symptom for each in tests.values()), key=SYMPTOMS.index)


def _flaky(evidence: Evidence, edge: Edge) -> Fault:
    good, bad = (edge.after, edge.before) if edge.bad_side == "before" else (edge.before, edge.after)
    clean, readings = evidence.usual(good), evidence.tested[bad]
    hits = [reading for reading in readings if reading.group != clean.group] or readings
    own = {kind for reading in hits for kind in reading.symptoms} - set(clean.symptoms)
    has_one_seed = len({reading.sample.seed for reading in readings}) == 1
    if evidence.judge.criteria.watches("unstable") and has_one_seed and len({each.group for each in readings}) > 1:
        own.add("unstable")
    symptom: Symptom = next((kind for kind in SYMPTOMS if kind in own), "values")
    shown = next((reading for reading in hits if symptom in reading.symptoms), hits[0])
    count = edge.count_before if edge.bad_side == "before" else edge.count_after
    return Fault(symptom, bad, good, shown, count.hits / (count.runs + 2), _only_in(shown, clean))


def describe_edge(search: AxisSearch, edge: Edge, fault: Fault, direction: Direction) -> Boundary:
    evidence, before, after = search.evidence, search.cells[edge.before].value, search.cells[edge.after].value
    values = [cell.value for cell in search.axis.cells]
    untested = tuple(search.cells[at].value for at in edge.untested)
    clean = evidence.usual(edge.before + edge.after - fault.bad)
    difference = fault.shown.differences.get(fault.symptom) or _difference(evidence, clean, fault)
    detail = fault.shown.symptoms.get(fault.symptom) or (describe(difference) if difference else "the results differ")
    if fault.tests:
        detail = suite.in_words(sorted(fault.tests.values(), key=lambda each: SYMPTOMS.index(each.symptom)))
    elif fault.symptom == "values" and evidence.judge.criteria.bad_if and clean.vouched:
        detail, difference = f"{detail}, against {clean.vouched}", None
    if fault.symptom == "unstable" and fault.symptom not in fault.shown.symptoms:
        detail = f"fresh processes disagree: {detail}"
    stderr = (evidence.judge.stderr(reading.sample.runs[-1]) for reading in (clean, fault.shown))
    boundary = Boundary(
        axis=search.axis.name,
        before=before,
        after=after,
        untestable=tuple(
            value for value in values[values.index(before) + 1 : values.index(after)] if value not in untested
        ),
        symptom=fault.symptom,
        direction=direction,
        confidence=min(round(edge.confidence, 3), 0.999),
        detail=detail,
        untested=untested,
        flaky=edge.flaky,
        hits_before=Hits(edge.count_before.hits, edge.count_before.runs),
        hits_after=Hits(edge.count_after.hits, edge.count_after.runs),
        difference=difference,
        changes=changes(search.setups[edge.before].lock, search.setups[edge.after].lock),
        new_warnings=new_warnings(*stderr),
        held=search.held,
        finished=search.stopped is None,
        tests=tuple(dict.fromkeys(each.test for each in (*fault.tests.values(), *_mended(clean, fault).values()))),
    )
    is_unjudged = fault.symptom == "values" and "values" not in {*fault.shown.symptoms, *clean.symptoms}
    if is_unjudged and clean.finished and fault.shown.finished and not edge.flaky:
        return _less_the_stream(search, boundary, {edge.before + edge.after - fault.bad: clean, fault.bad: fault.shown})
    return boundary


def _mended(clean: Reading, fault: Fault) -> dict[str, Failure]:
    return _only_in(clean, fault.shown) if fault.tests else {}


def _less_the_stream(search: AxisSearch, boundary: Boundary, sides: Mapping[int, Reading]) -> Boundary:
    """Values that differ only where, on both sides, they follow from draws that differ, need not be wrong."""
    judge, known = search.evidence.judge, search.evidence.judgement
    good, bad = (reading.sample.base for reading in sides.values())
    generators, unsure = streams.differing(good, bad), ""
    if not all(run.draws.keys() & generators for run in (good, bad)):
        return boundary
    for at, reading in sides.items():
        drawn = _following(search, at, reading, generators)
        if drawn is None:
            unsure = " Whether they follow from those draws could not be tested."
        elif rest := first_beyond(judge.differences(good, bad, known.learned.mask | drawn), known.noise):
            return replace(boundary, difference=rest, detail=describe(rest))
    detail = (
        f"the random stream changed ({', '.join(generators)}), so these values need not be wrong: {boundary.detail}"
    )
    return replace(boundary, direction="changed", stream_changed=True, detail=detail + (unsure and f".{unsure}"))


def _following(search: AxisSearch, at: int, reading: Reading, generators: Sequence[str]) -> Mask | None:
    try:
        return search.sampler.streams.following(
            search.setups[at], reading.sample.legs[0], reading.sample.base, generators
        )
    except (OutOfBudget, Interrupted):
        return None


def _difference(evidence: Evidence, clean: Reading, fault: Fault) -> Difference | None:
    """From the good side's result or, for instability, from another run of the same version."""
    if fault.symptom not in ("values", "unstable") or not fault.shown.finished:
        return None
    others = evidence.tested[fault.bad] if fault.symptom == "unstable" else []
    other = next((each for each in others if each.finished and each.group != fault.shown.group), clean)
    found = evidence.judge.differences(other.sample.base, fault.shown.sample.base, evidence.judgement.learned.mask)
    return first_beyond(found, evidence.judgement.noise) if other.finished else None


def changes(before: Lock, after: Lock) -> tuple[Change, ...]:
    """Packages, Python, and the GPU libraries that are no package."""
    old, new = ({**lock.versions, "python": lock.python} for lock in (before, after))
    urls = [{package.name: package.url for package in lock.packages} for lock in (before, after)]
    for name in urls[0].keys() & urls[1].keys():
        if old[name] == new[name]:  # two commits can have one version
            old[name], new[name] = urls[0][name] or old[name], urls[1][name] or new[name]
    if before.system.conda != after.system.conda or before.system.image != after.system.image:
        old, new = old | dict(before.libraries), new | dict(after.libraries)
    return tuple(
        Change(name, old.get(name), new.get(name)) for name in sorted(old | new) if old.get(name) != new.get(name)
    )


def common_fault(evidence: Evidence, goal: Goal) -> tuple[Fault, str]:
    """What every version shows, as seen at the bad end or else the newest, and the evidence for it."""
    at = goal.bad if goal.bad in evidence.tested else max(evidence.tested)
    readings = evidence.tested[at]
    shown = next((reading for reading in readings if reading.symptom), readings[0])
    hits = sum(
        reading.group != evidence.usual(at).group if shown.symptom is None else bool(reading.symptom)
        for reading in readings
    )
    rate = 1.0 if hits in (0, len(readings)) else hits / (len(readings) + 2)
    if shown.symptom:
        return Fault(shown.symptom, at, None, shown, rate, shown.failing), shown.symptoms[shown.symptom]
    mask = evidence.judgement.learned.mask
    pairs = (evidence.judge.differences(shown.sample.base, other.sample.base, mask) for other in readings[1:])
    difference = first_beyond(each for found in pairs for each in found)
    detail = "fresh processes disagree" + (f": {describe(difference)}" if difference else "")
    return Fault("unstable", at, None, shown, min(rate, 0.5)), detail
