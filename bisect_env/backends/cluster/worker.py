"""What runs on a node: an ordinary backend with the node's own cache, in a process that Ray started for it."""

import contextlib
import os
import pickle
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bisect_env import backends
from bisect_env.backends import outfit
from bisect_env.backends.base import Job
from bisect_env.backends.cluster import cargo, link
from bisect_env.backends.cluster.cargo import Parcel, Piece
from bisect_env.backends.cluster.choice import Survey
from bisect_env.errors import BackendUnavailable, BisectEnvError, InfrastructureError
from bisect_env.host import files, gpus, hardware, processes
from bisect_env.host.cache import Cache
from bisect_env.host.room import telling_a_full_disk
from bisect_env.model.codec import digest
from bisect_env.model.environment import Gpu, Installation, Lock, Package, System, Target
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply import sources
from bisect_env.supply.sources import Sources, local_path, redact

_at_work = threading.Lock()
_held = contextlib.ExitStack()
_session: "Session | None" = None


def serve(code: str, payload: bytes) -> bytes | str:
    """It raises nothing, since Ray would log it."""
    if code != link.code_digest():
        return "its bisect-env is another release than the driver's"
    with _at_work:
        try:
            verb, arguments = pickle.loads(payload)
            action: Any = {"survey": survey, "begin": _begin}.get(verb) or getattr(_session, verb)
            with telling_a_full_disk():
                return pickle.dumps((None, action(*arguments)))
        except BisectEnvError as error:
            return pickle.dumps((type(error), (str(error), error.hint)))
        except Exception as error:
            said = str(error) if isinstance(error, OSError) else traceback.format_exc(-3)
            return pickle.dumps((InfrastructureError, (redact(said), None)))


def wind_up() -> None:
    processes.STOP.set()
    with _at_work:
        _held.close()


def survey(backend: str, inherit: str | None, has_gpus: bool) -> Survey:
    with Cache() as cache:
        return Survey(
            hardware.cpu_name(),
            digest(hardware.cpu_identity()),
            hardware.target(),
            gpus.detect() if has_gpus else (),
            backend != "venv" and _has_engine(cache, needed=backend == "docker"),
            outfit.describe(inherit) if inherit else None,
            frozenset(entry.name.rpartition("-")[0] for entry in cache.packages.iterdir()),
        )


def _has_engine(cache: Cache, needed: bool) -> bool:
    from bisect_env.backends.engine import Engine

    try:
        Engine(cache).close()
    except BackendUnavailable:
        if needed:
            raise
        return False
    return True


@dataclass(frozen=True)
class Brief:
    """What the driver tells each new worker."""

    settings: Settings
    catalog: Catalog
    sources: Sources
    ca_bundle: bytes
    inherited: Installation | None
    gpu: Gpu | None
    reserved_gpus: int


@dataclass(frozen=True)
class Standing:
    """What a worker's environments stand on. All workers of a search agree in it."""

    backend: str
    target: Target
    hardware: str


def _begin(brief: Brief) -> Standing:
    global _session
    _session = Session(brief, _held)
    return Standing(_session.backend.name, _session.backend.target, _session.backend.hardware)


class Session:
    def __init__(self, brief: Brief, held: contextlib.ExitStack) -> None:
        self._cache = held.enter_context(Cache())
        self._folder = held.enter_context(self._cache.scratch())
        self._this_run = held.enter_context(contextlib.ExitStack())
        self._results: Iterator[list[Piece]] = iter(())
        self._notes: list[str] = []
        self._wheels = self._folder / "wheels"
        self._wheels.mkdir()
        supplies = outfit.supplies(
            brief.settings,
            brief.catalog,
            self._cache,
            self._sources(brief),
            brief.inherited,
            _given_gpu(brief),
            self._notes.append,
        )
        self.backend = held.enter_context(contextlib.closing(backends.start(supplies)))
        self._depot = cargo.Depot(self._cache, self._folder)
        self._room = supplies.cache.room

    def notes(self) -> list[str]:
        return self._notes

    def installation(self, system: System) -> Installation | None:
        return self.backend.installation(system)

    def obtain_python(self, version: str) -> None:
        self.backend.obtain_python(version)

    def runtime(self, lock: Lock) -> str:
        return self.backend.runtime(lock)

    def missing(self, parcels: Sequence[Parcel]) -> list[Parcel]:
        """It opens each run. Those that are here stay until that run is over."""
        self._this_run.close()
        self._depot = cargo.Depot(self._cache, self._this_run.enter_context(self._cache.scratch()))
        missing = self._depot.missing(parcels)
        if missing:
            self._room.trim(sum(parcel.size for parcel in missing))
        return missing

    def receive(self, load: Sequence[Piece]) -> None:
        self._depot.receive(load)

    def accept(self, parcels: Sequence[Parcel]) -> None:
        self._depot.accept(parcels)

    def run(self, lock: Lock, job: Job, data: Mapping[str, Parcel], wheels: Sequence[Parcel]) -> None:
        """Its results wait for `next_results`."""
        folder = self._this_run.enter_context(self._cache.scratch())
        for wheel in wheels:
            files.link_or_copy(str(self._depot.place(wheel)), str(self._wheels / wheel.name))
            self._this_run.callback((self._wheels / wheel.name).unlink, missing_ok=True)
        links = tuple(each for each in lock.vendor.find_links if not local_path(each))
        packages = tuple(self._found_here(package, wheels) for package in lock.packages)
        probe = replace(job.probe, files={name: self._depot.place(parcel) for name, parcel in data.items()})
        self.backend.run(
            replace(lock, packages=packages, vendor=replace(lock.vendor, find_links=links)),
            replace(job, probe=probe, gpu=self.backend.gpus[0] if job.gpu else None),
            folder,
        )
        self._results = cargo.loads(cargo.plain_files(folder / "out"))

    def next_results(self) -> list[Piece]:
        """Empty at the end."""
        load = next(self._results, [])
        if not load:
            self._this_run.close()
        return load

    def _found_here(self, package: Package, wheels: Sequence[Parcel]) -> Package:
        if not (package.url and (path := local_path(package.url))):
            return package
        place = next(self._depot.place(wheel) for wheel in wheels if wheel.name == path.name)
        return replace(package, url=place.as_uri() + "".join(package.url.partition("#")[1:]))

    def _sources(self, brief: Brief) -> Sources:
        """The driver's, by way of this node's proxy, and with the CAs of both."""
        own, bundle = sources.configure(Settings(), self._cache.downloads), self._folder / "ca.pem"
        bundle.write_bytes(brief.ca_bundle + b"\n" + (own.ca_bundle.read_bytes() if own.ca_bundle else b""))
        return replace(
            brief.sources,
            find_links=(str(self._wheels), *brief.sources.find_links),
            ca_bundle=bundle if os.path.getsize(bundle) > 1 else None,
            proxies=own.proxies,
        )


def _given_gpu(brief: Brief) -> Gpu | None:
    """Ray names those that it reserved in the variables that `detect` reads."""
    if brief.gpu is None:
        return None
    seen = [gpu for gpu in gpus.detect() if gpu.kind == brief.gpu.kind]
    if len(seen) != brief.reserved_gpus:
        raise InfrastructureError(
            f"Ray reserved {brief.reserved_gpus} of its GPUs for a worker, which sees {len(seen)}",
            "Start Ray without RAY_EXPERIMENTAL_NOSET_*_VISIBLE_DEVICES, and with no more --num-gpus than there are.",
        )
    if any(replace(gpu, id="") != brief.gpu for gpu in seen):
        raise InfrastructureError(f"it gave a GPU other than {brief.gpu.name}")
    return seen[0]
