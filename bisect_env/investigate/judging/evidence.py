"""The samples along one axis, judged and put into the form that the search reads."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bisect_env.compare.floors import largest_first
from bisect_env.compare.judge import ErrorRule, Judge, Judgement, Labels, Reading
from bisect_env.model.finding import Difference
from bisect_env.model.run import Run, Sample
from bisect_env.search import Conclusion, Goal, History, Seen, conclude

_MOSTLY_FAILING_FROM = 3


@dataclass(frozen=True)
class Evidence:
    """Versions are positions. An `Experiment` adds its setups at positions past the end."""

    size: int
    goal: Goal
    samples: Mapping[int, Sequence[Sample]]
    failures: Mapping[int, str]
    """Why a version has no environment."""
    errors: ErrorRule
    judge: Judge

    @cached_property
    def judgement(self) -> Judgement:
        return self.judge.judge(self.samples, self.errors, Labels(self.goal.good, self.goal.bad))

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
        """Holds the usable readings of each version that has some, oldest version first."""
        return {
            at: [reading for reading in readings if not reading.untestable]
            for at, readings in sorted(self.judgement.readings.items())
            if at not in self.untestable
        }

    @cached_property
    def history(self) -> History:
        runs = {at: [Seen(reading.group, reading.bad) for reading in readings] for at, readings in self.tested.items()}
        return History(self.size, runs, frozenset(self.untestable))

    @cached_property
    def conclusion(self) -> Conclusion:
        """Concludes from the history alone. `AxisSearch.conclusion` also weighs the labels, and has the last word."""
        return conclude(self.history, self.goal)

    @property
    def bad_or_newest(self) -> int:
        bad = self.goal.bad
        return bad if bad is not None and bad in self.tested else max(self.tested)

    def all_readings(self) -> Iterator[Reading]:
        """Untestable ones too."""
        return (reading for readings in self.judgement.readings.values() for reading in readings)

    def tested_runs(self) -> list[Run]:
        return [run for readings in self.tested.values() for reading in readings for run in reading.sample.runs]

    def differences(self, expected: Run, actual: Run) -> list[Difference]:
        """In the parts of the result that are compared, tolerated ones included."""
        return self.judge.differences(expected, actual, self.judgement.noise)

    def changes(self, expected: Run, actual: Run) -> list[Difference]:
        """Returns the differences that are more than noise, the largest first."""
        return largest_first(
            each for each in self.differences(expected, actual) if each.exceeds(self.judgement.allowance)
        )

    def first_difference(self, expected: Run, actual: Run) -> Difference | None:
        return next(iter(self.changes(expected, actual)), None)

    @property
    def finished_runs(self) -> dict[int, list[Run]]:
        found = {at: [each.sample.base for each in some if each.finished] for at, some in self.tested.items()}
        return {at: runs for at, runs in found.items() if runs}

    @property
    def is_silent(self) -> bool:
        """Every run has ended well, and has shown nothing at all."""
        runs = [
            each.sample.base for some in self.tested.values() for each in some if each.finished and not each.symptoms
        ]
        is_all = len(runs) == sum(map(len, self.tested.values()))
        return is_all and not any(run.tests or self.judge.table.outline(run).columns for run in runs)

    def usual(self, at: int) -> Reading:
        """A reading of the kind that this version gives most often: the latest with the lowest seed."""
        readings = self.tested[at]
        if len(readings) == 1:
            return readings[0]
        group = Counter(reading.group for reading in readings).most_common(1)[0][0]
        return min((each for each in reversed(readings) if each.group == group), key=lambda each: each.sample.seed)
