"""How far each version's outputs are from what they should be, by one yardstick for the whole axis."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from bisect_env.compare import twins
from bisect_env.compare.judge import Reading
from bisect_env.compare.results import worst
from bisect_env.investigate.evidence import Evidence
from bisect_env.model.finding import Difference, Status, Symptom
from bisect_env.model.run import Sample

_TWINS: Mapping[Symptom, str] = {"devices": "its own run on the CPU", "variants": "its own first variant"}
_MOST_READINGS = 8


@dataclass(frozen=True)
class Yardstick:
    evidence: Evidence
    name: str
    kind: Symptom = "values"
    version: Reading | None = None
    """The one that all are held to. None: each is held to its own twins, reference or baseline."""

    def measure(self, at: int) -> tuple[str | None, Difference | None]:
        """What the version was held to, if it has a result, and its largest difference from that."""
        unlike = {reading.group: reading.sample for reading in self.evidence.tested[at] if reading.finished}
        samples = [each for each in unlike.values() if self.version or self.kind in _TWINS or _has_a_standard(each)]
        found = (each for sample in samples[:_MOST_READINGS] for each in self._differences(sample))
        return self.name if samples else None, max(found, key=lambda each: worst([each]), default=None)

    def _differences(self, sample: Sample) -> list[Difference]:
        judge, mask = self.evidence.judge, self.evidence.judgement.learned.mask
        if self.version:
            return judge.differences(self.version.sample.base, sample.base, mask)
        errors = judge.twins.measure(sample, mask).get(self.kind)
        if errors and (largest := errors.first_beyond(math.nextafter(errors.worst, 0))):
            return [largest]
        return [each for each in self._all(sample) if not each.exceeds()]

    def _all(self, sample: Sample) -> Iterator[Difference]:
        """Also those that are too small for the judge to keep."""
        judge, mask, runs = self.evidence.judge, self.evidence.judgement.learned.mask, sample.runs
        pairs = [(runs[one], runs[other]) for kind, one, other in twins.pairs(sample) if kind == self.kind]
        if self.kind == "values":
            yield from (each for run in runs for each in judge.from_reference(run))
            pairs = [pair for baseline in sample.baseline[:1] for pair in zip(baseline.runs, runs, strict=True)]
        for expected, actual in pairs:
            yield from judge.differences(expected, actual, mask, self.kind != "variants")


def yardstick(
    evidence: Evidence, statuses: Mapping[int, Status], good: int | None, label: Callable[[int], str]
) -> Yardstick:
    """That of the symptom which was seen. With none, the best that the probe offers."""
    finished = {at: some for at, all_ in evidence.tested.items() if (some := [each for each in all_ if each.finished])}
    readings = [reading for some in finished.values() for reading in some]
    if not readings:
        return Yardstick(evidence, "")
    seen = {kind for reading in readings for kind in reading.differences}
    alike = len({reading.result for reading in readings}) == 1
    # What every version shows is a floor, unless there is nothing else to see.
    seen = seen - seen.intersection(*(reading.differences for reading in readings)) or seen
    if kind := next((kind for kind in _TWINS if kind in seen), None):
        return Yardstick(evidence, _TWINS[kind], kind)
    standard = next((each.sample for each in readings if _has_a_standard(each.sample)), None)
    if standard and ("values" in seen or alike):
        names = ["reference()"] * bool(standard.base.reference) + ["the baseline"] * bool(standard.baseline)
        return Yardstick(evidence, " and ".join(names))
    at = min(finished, key=lambda at: (at != good, statuses[at] == "bad", at))
    usual = evidence.usual(at)
    return Yardstick(evidence, label(at), version=usual if usual.finished else finished[at][0])


def _has_a_standard(sample: Sample) -> bool:
    return bool(sample.base.reference or sample.baseline)
