"""Finds out whether results differ only because random generators gave other numbers.

Other draws prove little: a probe may overwrite all that it drew, as one that sets a model's weights does. So the probe
runs again with just those generators given other numbers, and only what then moves is put down to them.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from bisect_env.compare import counterparts, floors, streams
from bisect_env.compare.judge import Judge
from bisect_env.compare.table import Table
from bisect_env.errors import Untestable
from bisect_env.model.run import Mode, Run, Sample, Setup

REDRAW = "BISECT_ENV_REDRAW"
Columns = Mapping[str, str]
"""Each key, with its name."""


class RandomStreams:
    def __init__(self, judge: Judge, run_once: Callable[[Setup, Mode], Sample]) -> None:
        self._judge = judge
        self._run_once = run_once
        self._examined: dict[tuple[int, int], tuple[Run, Run]] = {}
        """By their ids, which the entry keeps unique."""

    def following(
        self, setup: Setup, mode: Mode, run: Run, generators: Collection[str], table: Table
    ) -> Columns | None:
        """The parts of `run` that follow from the draws of `generators`. None: that could not be found out."""
        own = sorted(run.draws.keys() & generators)
        redrawn = self._moved(setup, mode, run, ",".join(own), table) if own else {}
        if not redrawn:
            return redrawn
        anyway = self._moved(setup, mode, run, "", table)  # a flaky fault, or a timing, moves with no help
        return None if anyway is None else {key: name for key, name in redrawn.items() if key not in anyway}

    def examine(self, setup: Setup, sample: Sample) -> None:
        """Where a GPU and the CPU, or two machines, drew different numbers, have the judge leave out what follows."""
        for expected, at, cpu_mode in self._pairs(sample):
            actual = sample.runs[at]
            if (pair := (id(expected), id(actual))) not in self._examined:
                self._examine(setup, sample, expected, at, cpu_mode)
                self._examined[pair] = expected, actual

    def _examine(self, setup: Setup, sample: Sample, expected: Run, at: int, cpu_mode: Mode | None) -> None:
        actual = sample.runs[at]
        differing = streams.differing(expected, actual)
        if not differing or not self._is_suspect(sample, expected, actual, differing):
            return
        on_a_device = [name for name in differing if streams.is_on_a_device(name) and name in actual.draws]
        generators = on_a_device if on_a_device or cpu_mode else [name for name in differing if name in expected.draws]
        table = self._judge.counterparts.across_devices(expected, actual)
        columns = self.following(setup, sample.modes[at], actual, generators, table)
        if (
            columns
            and cpu_mode
            and (on_the_cpu := self.following(setup, cpu_mode, expected, expected.draws, table)) is not None
        ):
            # A GPU that draws where the CPU does not is at fault.
            columns = {key: name for key, name in columns.items() if key in on_the_cpu}
        if columns:
            self._judge.counterparts.leave_out(expected, actual, counterparts.Drawn(tuple(generators), columns))

    def _pairs(self, sample: Sample) -> Iterator[tuple[Run, int, Mode | None]]:
        """What is expected, of which mode, and the mode that gave it if that ran here."""
        if len(sample.modes) > 1 and self._judge.criteria.watches("devices"):
            for kind, expected, actual in counterparts.pairs(sample):
                if kind == "devices":
                    yield sample.runs[expected], actual, sample.modes[expected]
        for baseline in sample.baseline:
            yield from ((run, at, None) for at, run in enumerate(baseline.runs))

    def _is_suspect(self, sample: Sample, expected: Run, actual: Run, differing: Collection[str]) -> bool:
        """A GPU's generator is always another, and so is its rounding: that alone is not worth a run."""
        if not self._judge.is_finished(sample):
            return False
        found = [
            each.difference
            for each in self._judge.counterparts.across_devices(expected, actual).between(expected, actual)
            if each.may_be_a_result
        ]
        return any(map(floors.is_wrong, found)) or (bool(found) and not all(map(streams.is_on_a_device, differing)))

    def _moved(self, setup: Setup, mode: Mode, run: Run, redrawn: str, table: Table) -> Columns | None:
        try:
            again = self._run_once(replace(setup, env={**setup.env, REDRAW: redrawn}), mode)
        except Untestable:
            return None
        if not self._judge.is_finished(again):
            return None
        return streams.moved(run, again.base, table)
