"""Gives the samples of a setup, and runs more within the budget."""

import contextlib
import copy
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Literal

from bisect_env.compare.criteria import Criteria
from bisect_env.compare.judge import Judge
from bisect_env.errors import Untestable
from bisect_env.investigate.baseline import Baseline
from bisect_env.investigate.budget import Budget
from bisect_env.investigate.controls import CLOCK
from bisect_env.investigate.progress import Watcher
from bisect_env.investigate.random_streams import RandomStreams
from bisect_env.investigate.session import Session
from bisect_env.model.codec import digest
from bisect_env.model.run import Leg, Run, Sample, Setup, Trial
from bisect_env.trials import legs

Seed = int | Literal["varied", "auto"]
"""`varied`: the nth sample of each setup has seed n. `auto`: likewise if its first may have drawn, and else seed 0."""


class Sampler:
    """`new_environment` is False for a setup that only varies one in use, and so does not count as a build."""

    def __init__(self, session: Session, watcher: Watcher) -> None:
        settings = session.settings
        self.session = session
        self.watcher = watcher
        self.budget = Budget(settings)
        self.legs = legs.plan(settings, session.question.probe, session.gpu)
        self._runner = session.runner  # first: what it fetches is part of the probe
        self.baseline = Baseline(settings, session.question.probe, self.legs) if settings.baseline else None
        self.seed: Seed = 0 if settings.no_seed or self.baseline else "auto"  # a baseline has the outputs of seed 0
        self.judge = Judge(Criteria.of(settings, session.question.probe), self.read)
        self.streams = RandomStreams(self.judge, self._run_once)
        self.width = self._runner.width
        if self.width < (settings.jobs or 1):
            session.note("One thing ran at a time, whatever --jobs says, so that nothing disturbed the metric.")
        self._trials: dict[str, Trial] = {}

    @property
    def samples_at_once(self) -> int:
        return self._runner.samples_at_once(self.legs)

    def with_seed(self, seed: Seed, judge: Judge) -> "Sampler":
        """It shares this one's budget and trials."""
        other = copy.copy(self)
        other.seed, other.judge, other.streams = seed, judge, RandomStreams(judge, self._run_once)
        return other

    def measuring(self, metric: str) -> "Sampler":
        """One that searches as if `--metric` had been given. It shares this one's budget."""
        self.session.measure(metric)
        self.session.note(f"The bad version differs in nothing but time, so this search is by --metric '{metric}'.")
        other = Sampler(self.session, self.watcher)
        other.budget = self.budget
        return other

    def samples(self, label: str, setup: Setup, *, new_environment: bool = True) -> list[Sample]:
        found = self._stored(setup)
        if found:
            self._remember(label, setup, found)
            if new_environment:
                self.budget.count(setup)
            if self.baseline:
                expected = self.baseline.for_version(label)
                found = [replace(sample, baseline=expected) for sample in found]
            for sample in found:
                self.streams.examine(setup, sample)
        return found

    def run(self, setup: Setup, count: int = 1, *, new_environment: bool = True) -> None:
        """Add `count` samples."""
        self.budget.check_time()
        if new_environment:
            self.budget.reserve(setup)
        try:
            self._add(setup, count)
        finally:
            if new_environment and not self._stored(setup):
                self.budget.refund(setup)

    def run_ahead(self, setups: Sequence[Setup], samples: int) -> None:
        """Spare workers make the `samples` of each that will be asked for one by one. All share one environment."""

        def top_up(setup: Setup) -> None:
            with contextlib.suppress(Untestable):  # whoever asks for it meets this again
                if (count := samples - len(self._stored(setup))) > 0:
                    self.run(setup, count, new_environment=False)

        if self.width > len(self.legs):
            with ThreadPoolExecutor(self.width) as pool:
                list(pool.map(top_up, setups))

    def run_control(self, setup: Setup, run: Run) -> None:
        """Make `run` again with another clock. One that fails has observed what came before, or at worst nothing."""
        known = self.judge.controls.setdefault(id(run), [])
        leg = self._legs_with(self._fixed_seed(setup) or 0)[0]
        try:
            known.append(self._run_once(replace(setup, env={**setup.env, CLOCK: str(len(known) + 1)}), leg).base)
        except Untestable:
            known.append(run)

    def _legs_with(self, seed: int) -> list[Leg]:
        return [replace(leg, seed=seed) for leg in self.legs]

    def _fixed_seed(self, setup: Setup) -> int | None:
        """None: each of its samples has its own."""
        if self.seed == "auto":
            first = self._runner.stored(setup, self.legs)[:1]
            return None if any(run.seeded for sample in first for run in sample.runs) else 0
        return None if self.seed == "varied" else self.seed

    def _stored(self, setup: Setup) -> list[Sample]:
        if (seed := self._fixed_seed(setup)) is not None:
            return self._runner.stored(setup, self._legs_with(seed))
        by_seed = (self._runner.stored(setup, self._legs_with(seed)) for seed in itertools.count())
        return [samples[0] for samples in itertools.takewhile(bool, by_seed)]

    def _add(self, setup: Setup, count: int) -> None:
        if (seed := self._fixed_seed(setup)) is not None:
            self._runner.add(setup, self._legs_with(seed), count)
            return
        first = len(self._stored(setup))
        legs = [leg for seed in range(first, first + count) for leg in self._legs_with(seed)]
        self._runner.add(setup, legs)  # one run of each, unless it has one

    def _remember(self, label: str, setup: Setup, samples: Sequence[Sample]) -> None:
        suffix = {0: "", "auto": "", "varied": " (other seeds)"}.get(self.seed, f" (seed {self.seed})")
        key = digest(setup, suffix)
        self._trials[key] = Trial(
            self._trials[key].label if key in self._trials else label + suffix, setup, tuple(samples)
        )

    def _run_once(self, setup: Setup, leg: Leg) -> Sample:
        """An extra run, which is no sample, in an environment that is counted already."""
        if not self._runner.stored(setup, [leg]):
            self.budget.check_time()
            self._runner.add(setup, [leg])
        return self._runner.stored(setup, [leg])[0]

    def read(self, blob: str) -> Any:
        source = self.baseline if self.baseline and self.baseline.has(blob) else self.session.store
        return source.read(blob)

    def drop_cpu_legs(self) -> None:
        self.legs = tuple(leg for leg in self.legs if leg.device != "cpu")
        self.session.note("The probe fails without a GPU, so the GPU was not compared with the CPU.")

    def trials(self) -> tuple[Trial, ...]:
        return tuple(self._trials.values())
