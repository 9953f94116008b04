"""How far each version's outputs are from what they should be, by one yardstick for the whole axis."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from bisect_env.compare.judge import Reading
from bisect_env.compare.results import worst
from bisect_env.investigate.evidence import Evidence
from bisect_env.model.finding import Difference, Status

_BETWEEN_LEGS = {"devices", "variants"}
_MOST_READINGS = 8


@dataclass(frozen=True)
class Yardstick:
    evidence: Evidence
    kind: Literal["version", "reference", "legs"]
    name: str
    baseline: Reading | None = None

    def measure(self, at: int) -> tuple[str | None, Difference | None]:
        """What the version was held to, if it has a result, and its largest difference from that."""
        unlike = {reading.group: reading for reading in self.evidence.tested[at] if reading.finished}
        readings = list(unlike.values())[:_MOST_READINGS]
        if not readings or (self.kind == "reference" and not readings[0].sample.base.reference):
            return None, None
        found = (each for reading in readings for each in self._differences(reading))
        return self.name, max(found, key=lambda each: worst([each]), default=None)

    def _differences(self, reading: Reading) -> Iterator[Difference]:
        judge, mask, sample = self.evidence.judge, self.evidence.judgement.learned.mask, reading.sample
        if self.baseline:
            yield from judge.differences(self.baseline.sample.base, sample.base, mask)
            return
        for leg, run in zip(sample.legs, sample.runs, strict=True):
            if self.kind == "reference":
                yield from judge.from_reference(run)
            else:
                yield from judge.differences(sample.base, run, mask, leg.device != sample.legs[0].device)


def yardstick(
    evidence: Evidence, statuses: Mapping[int, Status], good: int | None, label: Callable[[int], str]
) -> Yardstick:
    """That of the symptom which was seen. With none, the best that the probe offers."""
    usual = {at: each for at in evidence.tested if (each := evidence.usual(at)).finished}
    readings = [reading for some in evidence.tested.values() for reading in some if reading.finished]
    if not usual:
        usual = {at: each for at, some in evidence.tested.items() for each in some if each.finished}
    if not readings:
        return Yardstick(evidence, "version", "")
    seen = {kind for reading in readings for kind in reading.differences}
    shared = seen.intersection(*(reading.differences for reading in readings))
    seen = seen - shared or seen
    alike = len({reading.result for reading in readings}) == 1
    legs = readings[0].sample.legs
    if seen & _BETWEEN_LEGS:
        return Yardstick(evidence, "legs", f"its own run with {legs[0].label}")
    if any(each.sample.base.reference for each in readings) and ("values" in seen or alike):
        return Yardstick(evidence, "reference", "reference()")
    at = min(usual, key=lambda at: (at != good, statuses[at] == "bad", at))
    return Yardstick(evidence, "version", label(at), usual[at])
