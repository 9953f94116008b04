"""The backend whose probes run on other machines. What goes wrong with one of those is never a fact about a version."""

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from bisect_env.backends.base import Job, Supplies
from bisect_env.backends.cluster import cargo, choice, wheelhouse
from bisect_env.backends.cluster.affinity import Packages
from bisect_env.backends.cluster.cargo import Parcel
from bisect_env.backends.cluster.link import Disconnected, Lost
from bisect_env.backends.cluster.nodes import Cluster
from bisect_env.backends.cluster.pool import Pool, Worker
from bisect_env.backends.cluster.worker import Brief, Standing
from bisect_env.errors import Crowded, DiskFull, InfrastructureError, Untestable, UsageError
from bisect_env.host import files, processes
from bisect_env.model import codec
from bisect_env.model.codec import digest
from bisect_env.model.environment import Gpu, Installation, Lock, System

T = TypeVar("T")
_MOST_LOSSES, _MOST_FAILURES = 6, 3
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGBUS)
_DYING_SECONDS = 0.5
"""A node that goes down may take a probe, or a part of it, before it takes the worker."""
_SHUTDOWN_SECONDS = 3.0


class _Unlike(InfrastructureError):
    """A node has turned out to differ from the others."""


class ClusterBackend:
    gpus: tuple[Gpu, ...] = ()

    def __init__(self, cluster: Cluster, supplies: Supplies, tell: Callable[[str], None]) -> None:
        settings, sources = supplies.settings, supplies.sources
        staffing = choice.staffing(cluster.nodes, cluster.need, settings.jobs, settings.share_gpus)
        self._supplies = supplies
        self._brief = Brief(
            replace(settings, base_image=settings.base_image or os.environ.get("BISECT_ENV_BASE_IMAGE")),
            supplies.catalog,
            wheelhouse.remote(sources),
            sources.ca_bundle.read_bytes() if sources.ca_bundle else b"",
            supplies.inherited,
            supplies.gpu,
            math.ceil(staffing.gpus),
        )
        self._packer = cargo.Packer()
        self._sending: dict[str, threading.Lock] = {}
        self._standing: dict[None, Standing] = {}
        self._runtimes: dict[str, str] = {}
        self._installations: dict[System, Installation | None] = {}
        self._pythons: set[str] = set()
        self._pool = Pool(cluster, staffing, self._induct, tell)
        try:
            self._pool.start()
        except BaseException:
            self.close()
            raise
        standing, nodes = self._standing[None], min(len(cluster.nodes), staffing.width)
        self.name, self.target, self.hardware = standing.backend, standing.target, standing.hardware
        self.width = staffing.width
        tell(f"Using {_counted(self.width, 'worker')} on {_counted(nodes, 'node')} of the cluster.")

    def installation(self, system: System) -> Installation | None:
        if not system.prebuilt:
            return self._supplies.inherited
        if system not in self._installations:
            self._installations[system] = self._somewhere(lambda worker: worker.call("installation", system))
        return self._installations[system]

    def obtain_python(self, version: str) -> None:
        if version not in self._pythons:
            self._somewhere(lambda worker: worker.call("obtain_python", version))
            self._pythons.add(version)

    def runtime(self, lock: Lock) -> str:
        if _below(lock) not in self._runtimes:
            self._somewhere(lambda worker: self._check_runtime(worker, lock), _packages(lock))
        return self._runtimes[_below(lock)]

    def prepare(self, lock: Lock) -> None:
        """Which node will run it is not known yet."""

    def run(self, lock: Lock, job: Job, folder: Path) -> None:
        probe = job.probe
        data = {name: self._packer.parcel(path, probe.shared.get(name)) for name, path in probe.files.items()}
        wheels = wheelhouse.for_lock(lock, self._supplies.sources, self._packer)

        def attempt(worker: Worker) -> None:
            began = time.monotonic()
            self._check_runtime(worker, lock)
            self._send(worker, {**wheels, **{data[name]: path for name, path in probe.files.items()}})
            worker.call("run", lock, replace(job, probe=replace(probe, files={})), data, list(wheels))
            files.remove_tree(folder / "out")
            (folder / "out").mkdir()
            while load := worker.call("next_results"):
                cargo.unload(load, folder / "out")
            ending = _ending(folder / "out" / "status.json")
            self._pool.record(worker, time.monotonic() - began, ending.seconds)
            self._hear_from(worker, after=ending.seconds_to_outlive)

        self._somewhere(attempt, _packages(lock))

    def shell(self, lock: Lock, job: Job, folder: Path) -> int:
        raise UsageError("a shell cannot be opened through Ray", "Leave out --ray, here or on one of the nodes.")

    def close(self) -> None:
        self._pool.close()

    def _somewhere(self, work: Callable[[Worker], T], packages: Packages = frozenset()) -> T:
        """What one node cannot do, another is asked to. If that one can, the first was at fault, and is left out."""
        tried: list[str] = []
        failures: list[tuple[str, InfrastructureError]] = []
        losses, was_refused = 0, False
        while True:
            with self._pool.take(packages, avoid=tried) as worker:
                tried.append(worker.node)
                try:
                    result = self._attempt(work, worker)
                    break
                except Untestable:
                    if was_refused or not self._pool.has_worker_beyond(tried):
                        raise
                    was_refused = True
                except Disconnected:
                    raise
                except _Unlike as error:
                    self._pool.retire(worker.node, error)
                except Lost as error:
                    self._supplies.note("A worker of the cluster was lost, and its work was done again.")
                    self._pool.lose(worker, error)
                    if (losses := losses + 1) == _MOST_LOSSES:
                        hint = "Perhaps the probe takes more memory than Ray allows. The same command resumes."
                        raise InfrastructureError(
                            f"{losses} workers in turn were lost at one run: {error}", hint
                        ) from None
                except InfrastructureError as error:
                    if isinstance(error, Crowded) and not isinstance(error, DiskFull):
                        raise  # the run's own doing, or its neighbours': the runner finds out which
                    failures.append((worker.node, error))
                    if len(failures) == _MOST_FAILURES:
                        error.args = (f"on {choice.name_of(worker.node)}: {error}",)
                        raise
        for node, failure in failures:
            if node != worker.node:
                self._pool.retire(node, failure)
        return result

    def _attempt(self, work: Callable[[Worker], T], worker: Worker) -> T:
        try:
            return work(worker)
        except Untestable:
            self._hear_from(worker, after=_DYING_SECONDS)
            raise

    def _hear_from(self, worker: Worker, after: float = 0.0) -> None:
        processes.pause(after)
        for note in worker.call("notes"):
            self._supplies.note(note)

    def _induct(self, worker: Worker) -> None:
        own = worker.call("begin", self._brief)
        if own != (usual := self._standing.setdefault(None, own)):
            raise _Unlike(f"it has {_in_words(own)}, unlike the first node's {_in_words(usual)}")
        self._hear_from(worker)

    def _check_runtime(self, worker: Worker, lock: Lock) -> None:
        if (below := _below(lock)) not in worker.runtimes:
            own = worker.call("runtime", lock)
            if own != self._runtimes.setdefault(below, own):
                raise _Unlike(
                    f"its Python {lock.python}, base image, libraries or thread settings differ from the rest"
                )
            worker.runtimes.add(below)

    def _send(self, worker: Worker, parcels: Mapping[Parcel, Path]) -> None:
        if not worker.call("missing", list(parcels)):
            return
        with self._sending.setdefault(worker.node, threading.Lock()):
            missing = worker.call("missing", list(parcels))
            for load in cargo.loads({parcel.path: parcels[parcel] for parcel in missing}):
                worker.call("receive", load)
            worker.call("accept", missing)


def _below(lock: Lock) -> str:
    return digest(lock.python, lock.target, lock.system)


def _packages(lock: Lock) -> Packages:
    return frozenset(f"{package.name}-{package.version}" for package in lock.packages)


@dataclass(frozen=True)
class _Ending:
    exit_code: int | None = None
    signal: int | None = _FROM_OUTSIDE[0]
    seconds: float = 0.0

    @property
    def seconds_to_outlive(self) -> float:
        """For how long its worker must live on before it counts as the probe's own doing."""
        return _SHUTDOWN_SECONDS if self.signal in _FROM_OUTSIDE else 0.0 if self.exit_code == 0 else _DYING_SECONDS


def _ending(status: Path) -> _Ending:
    with contextlib.suppress(OSError, ValueError, RecursionError), status.open("rb") as stream:
        return codec.loads(_Ending, stream.read(cargo.LOAD_BYTES))
    return _Ending()


def _in_words(standing: Standing) -> str:
    return f"{standing.backend} backend on glibc {standing.target.glibc} and processor {standing.hardware[:6]}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
