"""Whether each version of an axis is good, bad or neither."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from bisect_env.investigate.judging import distances
from bisect_env.investigate.judging.evidence import Evidence
from bisect_env.model.axis import Axis, Cell
from bisect_env.model.finding import SYMPTOMS, Status, Verdict
from bisect_env.model.run import Setup
from bisect_env.search import Count, Edge
from bisect_env.search.history import BadSide

_BAD_SIDE: Mapping[tuple[bool, bool], BadSide] = {(True, False): "before", (False, True): "after"}


def along(
    axis: Axis, cells: Sequence[Cell], setups: Mapping[int, Setup], evidence: Evidence, *, measured: bool
) -> tuple[Verdict, ...]:
    """`cells` are those of `axis` that the search knows by position. `measured` adds each one's largest difference."""
    positions = {cell.value: at for at, cell in enumerate(cells)}
    statuses = statuses_of(evidence, evidence.conclusion.edges)
    # What the good versions show too is a floor, and no symptom.
    good = [evidence.usual(at) for at, status in statuses.items() if status == "good"]
    floor = {kind: min((each.gravity(kind) for each in good), default=(False,)) for kind in SYMPTOMS}
    measure = distances.choose(evidence, statuses, lambda at: f"{axis.name} {cells[at].value}")
    found = []
    for cell in axis.cells:
        at = positions.get(cell.value, -1)
        verdict = Verdict(axis.name, cell.value, "untested", len(evidence.samples.get(at, ())), yanked=cell.yanked)
        if at in setups:
            verdict = replace(verdict, python=setups[at].lock.python, notes=setups[at].lock.notes)
        if cell.excluded:
            verdict = replace(verdict, status="excluded", detail=cell.excluded)
        elif at in evidence.untestable:
            verdict = replace(verdict, status="untestable", detail=evidence.untestable[at])
        elif at in evidence.tested:
            verdict = replace(verdict, status=statuses[at], group=evidence.usual(at).group)
            if measured:
                held_to, difference = measure.of(at)
                verdict = replace(verdict, hits=_hits(evidence, statuses, at), held_to=held_to, difference=difference)
            own = [
                (kind, each) for kind in SYMPTOMS for each in evidence.tested[at] if each.gravity(kind) > floor[kind]
            ]
            if own:
                kind, reading = own[0]
                verdict = replace(verdict, symptom=kind, detail=reading.symptoms[kind])
        found.append(verdict)
    return tuple(found)


def _hits(evidence: Evidence, statuses: Mapping[int, Status], at: int) -> int:
    """Runs that are bad in themselves, or unlike the nearest version that is not bad, which may be this one."""
    others = (other for other, status in statuses.items() if status != "bad")
    clean = evidence.usual(min(others, key=lambda other: abs(other - at), default=at)).group
    return sum(bool(reading.bad) or reading.group != clean for reading in evidence.tested[at])


def statuses_of(evidence: Evidence, edges: Sequence[Edge]) -> dict[int, Status]:
    """A version is on the side of the nearest edge, unless its own runs say that it is bad."""
    statuses: dict[int, Status] = {}
    for at, readings in evidence.tested.items():
        older = [edge for edge in edges if edge.after <= at][-1:]
        newer = [edge for edge in edges if edge.before >= at][:1]
        on_bad_side = [edge.bad_side == "after" for edge in older if edge.bad_side]
        on_bad_side += [edge.bad_side == "before" for edge in newer if edge.bad_side]
        known_good = all(reading.bad is False for reading in readings) or at == evidence.goal.good
        if any(on_bad_side) or all(reading.bad for reading in readings):
            statuses[at] = "bad"
        elif on_bad_side or (known_good and not any(reading.bad for reading in readings)):
            statuses[at] = "good"
        else:
            statuses[at] = "bad" if any(reading.bad for reading in readings) else "tested"
    return statuses | _by_result(evidence, statuses)


def _by_result(evidence: Evidence, statuses: Mapping[int, Status]) -> dict[int, Status]:
    """Labels speak for all versions with the same values. Past a crash, those may differ from the good ones."""
    goal = evidence.goal
    results = {
        at: usual.result
        for at in evidence.tested
        if (usual := evidence.usual(at)).finished and usual.result is not None
    }
    unjudged = [at for at in results if evidence.usual(at).bad is None and statuses[at] != "bad"]
    if goal.good in results:
        return {at: "good" if results[at] == results[goal.good] else "bad" for at in unjudged}
    bad_result = results[goal.bad] if goal.bad in results and len(set(results.values())) > 1 else None
    good = [results[at] for at in results if statuses[at] == "good" and results[at] != bad_result]
    changed: dict[int, Status] = {at: "tested" for at in unjudged if good and results[at] != good[0]}
    return changed | {at: "bad" for at in unjudged if results[at] == bad_result}


def hidden_edges(evidence: Evidence, statuses: Mapping[int, Status]) -> Iterator[Edge]:
    """Changes of values across a stretch in which the probe does not finish."""
    confidence = min(edge.confidence for edge in evidence.conclusion.edges)
    for older, newer in pairwise(at for at in evidence.tested if evidence.usual(at).result is not None):
        under_a_fault = any(older < at < newer for at in evidence.tested)
        if under_a_fault and evidence.usual(older).result != evidence.usual(newer).result:
            side = _BAD_SIDE.get((statuses[older] == "bad", statuses[newer] == "bad"))
            before, after = (len(evidence.tested[at]) for at in (older, newer))
            counts = Count(before * (side == "before"), before), Count(after * (side != "before"), after)
            yield Edge(older, newer, side, confidence, count_before=counts[0], count_after=counts[1])
