"""All that is known along one axis, in the terms of the search."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bisect_env.compare.judge import ErrorRule, Judge, Judgement, Reading
from bisect_env.model.run import Sample
from bisect_env.search import History, Seen

_MOSTLY_FAILING_FROM = 3


@dataclass(frozen=True)
class Evidence:
    size: int
    samples: Mapping[int, Sequence[Sample]]
    failures: Mapping[int, str]
    """Why a version has no environment."""
    errors: ErrorRule
    judge: Judge

    @cached_property
    def judgement(self) -> Judgement:
        return self.judge.judge(self.samples, self.errors)

    @cached_property
    def untestable(self) -> dict[int, str]:
        """A version that has run well is not given up for one accident."""
        reasons = dict(self.failures)
        for at, readings in self.judgement.readings.items():
            failed = [reading.untestable for reading in readings if reading.untestable]
            mostly = len(failed) >= _MOSTLY_FAILING_FROM and len(failed) > len(readings) / 2
            if mostly or len(failed) == len(readings):
                reasons[at] = failed[-1]
        return reasons

    @cached_property
    def tested(self) -> dict[int, list[Reading]]:
        """Oldest first."""
        return {
            at: [reading for reading in readings if not reading.untestable]
            for at, readings in sorted(self.judgement.readings.items())
            if at not in self.untestable
        }

    @cached_property
    def history(self) -> History:
        runs = {at: [Seen(reading.group, reading.bad) for reading in readings] for at, readings in self.tested.items()}
        return History(self.size, runs, frozenset(self.untestable))

    def usual(self, at: int) -> Reading:
        """The latest reading of the kind that this version gives most often."""
        readings = self.tested[at]
        if len(readings) == 1:
            return readings[0]
        group = Counter(reading.group for reading in readings).most_common(1)[0][0]
        return next(reading for reading in reversed(readings) if reading.group == group)

    def first(self, at: int) -> Reading | None:
        """Also of an untestable version."""
        return next(iter(self.judgement.readings.get(at, ())), None)
