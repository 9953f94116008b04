"""How far each version's outputs are from what they should be, by one measure for the whole axis."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bisect_env.compare.floors import worst
from bisect_env.compare.judge import Reading
from bisect_env.investigate.judging.evidence import Evidence
from bisect_env.model.finding import Difference, Status, Symptom
from bisect_env.model.run import Sample

_OTHER_MODES: Mapping[Symptom, str] = {"devices": "its own run on the CPU", "variants": "its own first variant"}
_MOST_READINGS = 8


@dataclass(frozen=True)
class Measure:
    evidence: Evidence
    name: str
    kind: Symptom = "values"
    version: Reading | None = None
    """The one that all are compared with. None: each is compared with its own other modes, reference or baseline."""

    def of(self, at: int) -> tuple[str | None, Difference | None]:
        """What the version was compared with, if it has a result, and its largest difference from that."""
        distinct = {reading.group: reading.sample for reading in self.evidence.tested[at] if reading.finished}
        samples = [
            each
            for each in distinct.values()
            if self.version or self.kind in _OTHER_MODES or _has_expected_values(each)
        ]
        found = (each for sample in samples[:_MOST_READINGS] for each in self._differences(sample))
        return self.name if samples else None, max(found, key=lambda each: worst([each]), default=None)

    def _differences(self, sample: Sample) -> list[Difference]:
        if self.version:
            return self.evidence.differences(self.version.sample.base, sample.base)
        return self.evidence.judge.counterparts.differences(sample).get(self.kind, [])


def choose(evidence: Evidence, statuses: Mapping[int, Status], label: Callable[[int], str]) -> Measure:
    """The measure of the symptom that was seen. With none, the best that the probe offers."""
    finished = {at: [each for each in some if each.finished] for at, some in evidence.tested.items()}
    finished = {at: some for at, some in finished.items() if some}
    readings = [reading for some in finished.values() for reading in some]
    if not readings:
        return Measure(evidence, "")
    seen = {kind for reading in readings for kind in reading.differences}
    alike = len({reading.result for reading in readings}) == 1
    # What every version shows is a floor, unless there is nothing else to see.
    seen = seen - seen.intersection(*(reading.differences for reading in readings)) or seen
    if kind := next((kind for kind in _OTHER_MODES if kind in seen), None):
        return Measure(evidence, _OTHER_MODES[kind], kind)
    expected = next((each.sample for each in readings if _has_expected_values(each.sample)), None)
    if expected and ("values" in seen or alike):
        present = {"reference()": expected.base.reference, "the baseline": expected.baseline}
        return Measure(evidence, " and ".join(name for name in present if present[name]))
    at = min(finished, key=lambda at: (at != evidence.goal.good, statuses[at] == "bad", at))
    usual = evidence.usual(at)
    return Measure(evidence, label(at), version=usual if usual.finished else finished[at][0])


def _has_expected_values(sample: Sample) -> bool:
    return bool(sample.base.reference or sample.baseline)
