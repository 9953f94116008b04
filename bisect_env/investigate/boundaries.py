"""An edge of the search, in the user's terms."""

from dataclasses import dataclass

from bisect_env.compare.judge import Reading
from bisect_env.compare.results import first_beyond
from bisect_env.compare.wording import describe, new_warnings
from bisect_env.investigate.evidence import Evidence
from bisect_env.investigate.track import Track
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


def fault_at(evidence: Evidence, edge: Edge) -> tuple[Fault, Direction]:
    if edge.flaky:
        return _flaky(evidence, edge), "fixed" if edge.bad_side == "before" else "introduced"
    before, after = evidence.usual(edge.before), evidence.usual(edge.after)
    symptom = next((kind for kind in SYMPTOMS if before.gravity(kind) != after.gravity(kind)), None)
    side = edge.bad_side
    if symptom is not None:
        side = "before" if before.gravity(symptom) > after.gravity(symptom) else "after"
    if side == "before":
        return Fault(symptom or "values", edge.before, edge.after, before), "fixed"
    return Fault(symptom or "values", edge.after, edge.before, after), "introduced" if side else "changed"


def _flaky(evidence: Evidence, edge: Edge) -> Fault:
    good, bad = (edge.after, edge.before) if edge.bad_side == "before" else (edge.before, edge.after)
    clean, readings = evidence.usual(good), evidence.tested[bad]
    hits = [reading for reading in readings if reading.group != clean.group] or readings
    own = {kind for reading in hits for kind in reading.symptoms} - set(clean.symptoms)
    if evidence.judge.criteria.watches("unstable") and len({reading.group for reading in readings}) > 1:
        own.add("unstable")
    symptom: Symptom = next((kind for kind in SYMPTOMS if kind in own), "values")
    shown = next((reading for reading in hits if symptom in reading.symptoms), hits[0])
    count = edge.count_before if edge.bad_side == "before" else edge.count_after
    return Fault(symptom, bad, good, shown, count.hits / (count.runs + 2))


def describe_edge(track: Track, edge: Edge, fault: Fault, direction: Direction) -> Boundary:
    evidence, before, after = track.evidence, track.cells[edge.before].value, track.cells[edge.after].value
    values = [cell.value for cell in track.axis.cells]
    untested = tuple(track.cells[at].value for at in edge.untested)
    clean = evidence.usual(edge.before + edge.after - fault.bad)
    difference = fault.shown.differences.get(fault.symptom) or _difference(evidence, clean, fault)
    detail = fault.shown.symptoms.get(fault.symptom) or (describe(difference) if difference else "the results differ")
    if fault.symptom == "unstable" and fault.symptom not in fault.shown.symptoms:
        detail = f"fresh processes disagree: {detail}"
    stderr = (evidence.judge.stderr(reading.sample.runs[-1]) for reading in (clean, fault.shown))
    return Boundary(
        axis=track.axis.name,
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
        changes=changes(track.setups[edge.before].lock, track.setups[edge.after].lock),
        new_warnings=new_warnings(*stderr),
        held=track.held,
        finished=track.stopped is None,
    )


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
        return Fault(shown.symptom, at, None, shown, rate), shown.symptoms[shown.symptom]
    mask = evidence.judgement.learned.mask
    pairs = (evidence.judge.differences(shown.sample.base, other.sample.base, mask) for other in readings[1:])
    difference = first_beyond(each for found in pairs for each in found)
    detail = "fresh processes disagree" + (f": {describe(difference)}" if difference else "")
    return Fault("unstable", at, None, shown, min(rate, 0.5)), detail
