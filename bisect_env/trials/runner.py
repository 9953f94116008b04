"""Runs the probe, and never starts a run that the store already holds."""

import contextlib
import os
import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bisect_env.backends.base import Backend, Supplies
from bisect_env.compare import endings
from bisect_env.errors import Crowded
from bisect_env.host.room import translating_full_disk
from bisect_env.model.codec import digest
from bisect_env.model.probe import Probe
from bisect_env.model.run import Mode, Run, Sample, Setup
from bisect_env.settings.layers import axis_names
from bisect_env.store import Store
from bisect_env.trials import jobs, records
from bisect_env.trials.sharing import Sharing
from bisect_env.trials.turns import Turn, Turns

_PORT_TAKEN = re.compile(rb"EADDRINUSE|[Aa]ddress already in use")
_HOST_ERRORS = re.compile(r"NoProgram|gaierror|(?:URL|HTTP|Proxy|SSL|Connect(?:ion\w*)?)Error|(?:Read|Connect)Timeout")


class Runner:
    def __init__(self, probe: Probe, backend: Backend, store: Store, supplies: Supplies) -> None:
        self.started = 0
        """Probe processes, by this call."""
        settings = supplies.settings
        width = (settings.jobs or backend.width) if settings.metric is None else 1
        self._sharing = Sharing(always=settings.share_gpus)
        self._turns = Turns(width, backend.gpus, self._sharing)
        self._starved_even_alone: set[str] = set()
        """Keys whose timeout or port clash is their own, so that no further run of them is repeated."""
        self.probe = probe
        self.backend = backend
        self.store = store
        self.supplies = supplies
        self._runs: dict[str, list[Run]] = {}
        self._mutex = threading.Lock()
        self.opened = time.time()
        """Runs that started before this are an earlier command's."""
        self.has_checked_earlier_runs = False
        self._distrusts_earlier_runs = False
        self._context = digest(
            jobs.probe_digest(probe, supplies.settings),
            jobs.programs(probe),
            jobs.guest_digest(),
            supplies.sources.writable,
            backend.hardware,
            settings.gpus or 1,
            supplies.settings.metric is not None,  # only these ran alone, and with bytecode
        )

    @property
    def width(self) -> int:
        """How many run at once. Nothing runs beside a run whose cost is measured."""
        return self._turns.width

    def measuring(self, metric: str) -> "Runner":
        """One that runs as if `--metric` had been given. Its runs are others, as each has the machine to itself."""
        supplies = replace(self.supplies, settings=replace(self.supplies.settings, metric=metric))
        other = Runner(self.probe, self.backend, self.store, supplies)
        other.started = self.started
        return other

    def samples_at_once(self, modes: Sequence[Mode]) -> int:
        return self._turns.at_once(len(modes), sum(mode.device != "cpu" for mode in modes))

    def stored(self, setup: Setup, modes: Sequence[Mode]) -> list[Sample]:
        by_mode = [self._runs_of(setup, mode) for mode in modes]
        return [Sample(tuple(modes), runs) for runs in zip(*by_mode, strict=False)]

    def add(self, setup: Setup, modes: Sequence[Mode], count: int = 1) -> None:
        """Add `count` samples to those that `stored` gives."""
        complete = len(self.stored(setup, modes))
        missing = [
            mode for index in range(count) for mode in modes if len(self._runs_of(setup, mode)) <= complete + index
        ]
        runtime = self.backend.runtime(setup.lock)
        with ThreadPoolExecutor(self.width) as pool:
            list(pool.map(lambda mode: self._add_run(setup, mode, runtime), missing))

    def once(self, setup: Setup, mode: Mode) -> Sample:
        """The first run in that mode, which is made now unless it is stored."""
        if not self.stored(setup, [mode]):
            self.add(setup, [mode])
        return self.stored(setup, [mode])[0]

    def forget_earlier_runs(self) -> None:
        """Something that no key covers has changed since they were made."""
        with self._mutex:
            self._distrusts_earlier_runs = True
            for key in list(self._runs):
                self.store.forget_runs(key, before=self.opened)
                self._runs[key] = [run for run in self._runs[key] if run.started >= self.opened]

    def _add_run(self, setup: Setup, mode: Mode, runtime: str) -> None:
        """A failure that other runs may have caused does not count, and the run is made again alone."""
        key, on_gpu = self._key(setup, mode), mode.device != "cpu"
        with self._turns.take(with_gpu=on_gpu, alone=self.width == 1) as turn, contextlib.suppress(Crowded):
            run = self._run_beside_others(setup, mode, turn)
            suspect = turn.overlapped and key not in self._starved_even_alone and self._is_starved(run)
            if any(map(os.path.lexists, run.wrote_outside)) and self.width > 1:
                self._turns.width = 1
                self.supplies.note("The probe writes outside its own folder, so it ran one at a time.")
            suspect |= turn.overlapped and self.width == 1 and bool(run.wrote_outside or run.read_outside)
            if not (suspect or self._was_killed(run)):
                return self._save(key, runtime, run)
        if turn.shared_gpu and self._sharing.is_stopped:  # a GPU of its own may be all that it needs
            return self._add_run(setup, mode, runtime)
        with self._turns.take(with_gpu=on_gpu, alone=True) as own:
            run = self._run(setup, mode, own)
            if self._is_starved(run):
                self._starved_even_alone.add(key)
            elif self.width > 1 and not self._was_killed(run):
                self._turns.width = 1
                why = "Probes got in each other's way" if turn.overlapped else "A probe needed the whole machine"
                self.supplies.note(f"{why}, so the rest ran one at a time.")
            return self._save(key, runtime, run)

    def _run_beside_others(self, setup: Setup, mode: Mode, turn: Turn) -> Run:
        """Measures what the run takes of its GPU. Raises Crowded if others there may have left it too little."""
        if turn.gpu is None or turn.alone:
            return self._run(setup, mode, turn)
        with self._sharing.watch(turn.gpu) as free:
            run = self._run(setup, mode, turn)
        if not turn.shared_gpu:
            if free:
                self._sharing.learn(turn.gpu, free, run.peak_memory)
        elif (free and self._sharing.was_full(turn.gpu, free)) or endings.lacked_gpu_memory(run, self.store.read):
            self._sharing.is_stopped = True
            self.supplies.note("The GPU ran short of memory, so the rest of the runs each had it to themselves.")
            raise Crowded("a shared GPU ran short of memory")
        return run

    def _save(self, key: str, runtime: str, run: Run) -> None:
        with self._mutex, translating_full_disk():
            if not (self._was_killed(run) or _lacked_host_resource(run)):
                self.store.save_run(key, runtime, run)
            self._runs[key].append(run)

    def _is_starved(self, run: Run) -> bool:
        """It lacked time or a port."""
        return run.timed_out or (run.exit_code != 0 and bool(_PORT_TAKEN.search(self.store.read(run.stderr))))

    def _was_killed(self, run: Run) -> bool:
        """Killed from outside or out of memory, perhaps only for what else ran just then."""
        stderr = bytes(self.store.read(run.stderr)).decode(errors="replace") if run.signal else ""
        return endings.ending(run, stderr).kind == "untestable" and run.exit_code != endings.SKIP_EXIT_CODE

    def _key(self, setup: Setup, mode: Mode) -> str:
        job = jobs.job_for(self.probe, setup, mode, self.supplies)
        return digest(self._context, setup.lock.key, jobs.key(job), mode.copy)

    def _runs_of(self, setup: Setup, mode: Mode) -> list[Run]:
        key, settings = self._key(setup, mode), self.supplies.settings
        with self._mutex:  # two cells may have one lock, and the second must not forget the runs of the first
            if (settings.fresh or self._distrusts_earlier_runs) and key not in self._runs:
                self.store.forget_runs(key)
                self._runs[key] = []
        if key not in self._runs:
            found = self.store.runs(key, self.backend.runtime(setup.lock)) if self.store.has_runs(key) else []
            usable = [run for run in found if _valid_with_timeout(run, settings.timeout)]
            self._runs.setdefault(key, [replace(run, intended=self._intended(setup, mode)) for run in usable])
        return self._runs[key]

    def _run(self, setup: Setup, mode: Mode, turn: Turn) -> Run:
        job = jobs.job_for(self.probe, setup, mode, self.supplies)
        job = replace(job, gpu=turn.gpu or job.gpu, alone=turn.alone)
        with translating_full_disk(), self.supplies.cache.scratch() as folder:
            started = time.time()
            self.backend.run(setup.lock, job, folder)
            with self._mutex:
                self.started += 1
            intended = self._intended(setup, mode)
            run = records.collect(folder / "out", self.store, job.timeout, setup.lock.versions, intended)
            return replace(run, started=started)

    def _intended(self, setup: Setup, mode: Mode) -> dict[str, str]:
        if mode.device == "cpu":
            return {"device": mode.device}
        varied = setup.lock.libraries.keys() & axis_names(self.supplies.settings)
        intended = {"device": mode.device, **setup.lock.libraries}
        return intended | {"varied": max(varied)} if varied else intended


def _lacked_host_resource(run: Run) -> bool:
    """A program or the network, which no key covers and which may be there next time."""
    return any(_HOST_ERRORS.fullmatch(each.type) for each in run.exceptions)


def _valid_with_timeout(run: Run, timeout: float) -> bool:
    """Whether it would have ended the same way with this timeout."""
    if run.timed_out:
        return run.timeout >= timeout
    return run.seconds <= timeout or run.timeout == timeout
