"""Which symptom an edge stands for, and which side has it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bisect_env.compare.reading import Failure, Reading
from bisect_env.compare.wording import describe
from bisect_env.investigate.judging.evidence import Evidence
from bisect_env.model.finding import SYMPTOMS, Direction, Symptom
from bisect_env.search import Edge


@dataclass(frozen=True)
class Fault:
    """A symptom, and where to see it. Where nothing says which side is right, the newer counts as bad."""

    symptom: Symptom
    bad: int
    good: int | None
    """None where every version has it."""
    shown: Reading
    """A reading of the bad side that shows it."""
    rate: float = 1.0
    """The share of the bad side's runs that show it: a low estimate."""
    tests: Mapping[str, Failure] = field(default_factory=dict)
    """Under pytest: those that fail on the bad side only."""

    @property
    def sides(self) -> tuple[int, int]:
        """Returns the good position and then the bad one. A fault of every version has no sides."""
        assert self.good is not None
        return self.good, self.bad


def fault_at(evidence: Evidence, edge: Edge) -> tuple[Fault, Direction]:
    if edge.flaky:
        return _flaky(evidence, edge), "fixed" if edge.bad_side == "before" else "introduced"
    before, after = evidence.usual(edge.before), evidence.usual(edge.after)
    if before.finished and after.finished and before.failing.keys() != after.failing.keys():
        # Where one test is repaired as another breaks, the break is the news, unless a fix is being looked for.
        broken, repaired = failing_only_in(after, before), failing_only_in(before, after)
        if broken and not (repaired and edge.bad_side == "before"):
            return Fault(_worst_symptom(broken), edge.after, edge.before, after, tests=broken), "introduced"
        return Fault(_worst_symptom(repaired), edge.before, edge.after, before, tests=repaired), "fixed"
    symptom = next((kind for kind in SYMPTOMS if before.gravity(kind) != after.gravity(kind)), None)
    side = edge.bad_side
    if symptom is not None:
        side = "before" if before.gravity(symptom) > after.gravity(symptom) else "after"
    cured = after if side == "before" else before
    if symptom not in (None, "values") and cured.is_not_finite and not (before.finished and after.finished):
        # A failure that has turned into a NaN, or the reverse, is bad on both sides.
        failing, other = (edge.before, edge.after) if side == "before" else (edge.after, edge.before)
        return Fault(symptom or "values", failing, other, evidence.usual(failing)), "changed"
    if side == "before":
        return Fault(symptom or "values", edge.before, edge.after, before), "fixed"
    return Fault(symptom or "values", edge.after, edge.before, after), "introduced" if side else "changed"


def failing_only_in(reading: Reading, other: Reading) -> dict[str, Failure]:
    return {key: failure for key, failure in reading.failing.items() if key not in other.failing}


def _worst_symptom(tests: Mapping[str, Failure]) -> Symptom:
    return min((each.symptom for each in tests.values()), key=SYMPTOMS.index)


def _flaky(evidence: Evidence, edge: Edge) -> Fault:
    clean, readings = evidence.usual(edge.good), evidence.tested[edge.bad]
    hits = [reading for reading in readings if reading.group != clean.group] or readings
    own = {kind for reading in hits for kind in reading.symptoms} - set(clean.symptoms)
    has_one_seed = len({reading.sample.seed for reading in readings}) == 1
    if evidence.judge.criteria.watches("unstable") and has_one_seed and len({each.group for each in readings}) > 1:
        own.add("unstable")
    symptom: Symptom = next((kind for kind in SYMPTOMS if kind in own), "values")
    shown = next((reading for reading in hits if symptom in reading.symptoms), hits[0])
    count = edge.count_before if edge.bad_side == "before" else edge.count_after
    return Fault(symptom, edge.bad, edge.good, shown, count.hits / (count.runs + 2), failing_only_in(shown, clean))


def common_fault(evidence: Evidence) -> tuple[Fault, str]:
    """Describes the fault that every version shows, as seen at the bad end or else the newest."""
    at = evidence.bad_or_newest
    readings = evidence.tested[at]
    shown = next((reading for reading in readings if reading.symptom), readings[0])
    if shown.symptom:
        hits = sum(bool(reading.symptom) for reading in readings)
    else:
        hits = sum(reading.group != evidence.usual(at).group for reading in readings)
    rate = 1.0 if hits in (0, len(readings)) else hits / (len(readings) + 2)
    if shown.symptom:
        return Fault(shown.symptom, at, None, shown, rate, shown.failing), shown.symptoms[shown.symptom]
    found = (evidence.first_difference(shown.sample.base, other.sample.base) for other in readings[1:])
    difference = next(filter(None, found), None)
    detail = "fresh processes disagree" + (f": {describe(difference)}" if difference else "")
    return Fault("unstable", at, None, shown, min(rate, 0.5)), detail
