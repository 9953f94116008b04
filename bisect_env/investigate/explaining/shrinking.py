"""Cuts the probe's script down while the same fault remains."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import replace

from bisect_env.code.smaller import smaller
from bisect_env.compare.endings import signature
from bisect_env.errors import Untestable
from bisect_env.host.textfile import skim
from bisect_env.investigate.explaining import NoAnswer
from bisect_env.investigate.explaining.guilt import OutOfTries
from bisect_env.investigate.judging.faults import Fault
from bisect_env.investigate.searching.axis_search import AxisSearch
from bisect_env.model.finding import Difference
from bisect_env.model.run import Mode, Run
from bisect_env.trials.runner import Runner


class Shrinking:
    """That the two sides still differ is not enough: it also holds for a script that has lost its fixed weights.

    So the bad side with the `cure` must equal the good one too or, where no cure is known, a second run of the good.
    That run has another seed, if the whole script allows it, since a maintainer's run will have none.
    """

    def __init__(self, search: AxisSearch, fault: Fault, mode: Mode, cure: Mapping[str, str]) -> None:
        self._search, self._fault, self._mode, self._cure = search, fault, mode, cure
        self._good, self._bad = (search.setups[at] for at in fault.sides)
        self._tries = 0
        self._control = replace(mode, seed=mode.seed + 1)
        self._shown: dict[str, Difference | None] = {}

    def shortest(self) -> tuple[str, Difference | None, bool]:
        """The script, what differs in it, and whether it was cut as far as it goes."""
        probe = self._search.sampler.probe
        if probe.command or not probe.script.endswith(".py"):
            raise NoAnswer("--shrink cuts a script, and not a command or tests.")
        if self._fault.rate < 1 or self._fault.symptom in ("unstable", "metric", "hang"):
            raise NoAnswer("--shrink needs a fault that one run shows for certain.")
        text, is_finished = skim(probe.files[probe.script]), False
        if not self._still_shows(text):
            self._control = replace(self._mode, copy=self._mode.copy + 1)
        if not self._still_shows(text):
            raise NoAnswer("One run of each side does not show the fault, so the script was not cut.")
        with contextlib.suppress(OutOfTries):
            for text in smaller(text, self._still_shows):  # noqa: B020
                self._search.sampler.watcher.say(f"The fault remains in {len(text.splitlines())} lines.")
            is_finished = True
        return re.sub(r"\n{4,}", "\n\n\n", text).strip("\n") + "\n", self._shown[text], is_finished

    def _still_shows(self, text: str) -> bool:
        sampler = self._search.sampler
        if self._tries >= sampler.settings.max_tries + 2:  # the first two are of the whole script
            raise OutOfTries
        self._tries += 1
        sampler.budget.check_time()
        sampler.watcher.doing("trying a shorter script")
        usual = sampler.runner
        with usual.supplies.cache.scratch() as folder:
            (folder / "script").write_text(text, encoding="utf-8")
            probe = replace(usual.probe, files={**usual.probe.files, usual.probe.script: folder / "script"})
            runner = Runner(probe, usual.backend, usual.store, usual.supplies)
            try:
                return self._is_the_same_fault(text, runner)
            except Untestable:
                return False
            finally:
                usual.started += runner.started

    def _is_the_same_fault(self, text: str, runner: Runner) -> bool:
        evidence, sample = self._search.evidence, self._fault.shown.sample
        if (good := runner.once(self._good, self._mode).base).exit_code != 0:
            return False
        bad = runner.once(self._bad, self._mode).base
        if _ending(bad) != _ending(sample.runs[sample.modes.index(self._mode)]):
            return False
        self._shown[text] = evidence.first_difference(good, bad) if bad.exit_code == 0 else None
        if bad.exit_code == 0 and self._shown[text] is None:
            return False
        control = runner.once(replace(self._bad, edits=self._cure) if self._cure else self._good, self._control).base
        return control.exit_code == 0 and evidence.first_difference(good, control) is None


def _ending(run: Run) -> tuple[object, ...]:
    return run.exit_code, run.signal, run.raised and signature(run.raised)
