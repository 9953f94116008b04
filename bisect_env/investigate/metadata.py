"""What a bundle needs and only the search can find out: vendors' reports, repositories and sources."""

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from bisect_env import backends
from bisect_env.backends import standalone
from bisect_env.errors import InfrastructureError, Untestable
from bisect_env.host import hardware
from bisect_env.investigate.session import Session
from bisect_env.model.environment import Lock
from bisect_env.model.probe import Probe
from bisect_env.model.record import Case, Exhibit
from bisect_env.model.run import Leg, Setup, Trial
from bisect_env.settings import vendors
from bisect_env.settings.schema import Settings
from bisect_env.supply.sources import local_path, redact
from bisect_env.trials.runner import Runner

_REPORT_SECONDS = 180.0
_SCRIPT = "describe_environment.py"
_ADDRESS = re.compile(
    r"(?mi)^(?:Project-URL: *([^,\n]*), *|Home-page: *|Download-URL: *)(https://git(?:hub|sampler)\.com/(?!sponsors/)[\w.-]+/[\w.-]+)"
)


def vendor_reports(session: Session, trials: Mapping[str, Trial]) -> dict[str, dict[str, str]]:
    """By folder. They are stored like runs, and not counted among them."""
    makers = {
        name: maker
        for name, maker in session.question.catalog.vendors.items()
        if maker.report and any(_concerns(session, name, each.setup.lock) for each in trials.values())
    }
    if not makers:
        return {}
    own = session.settings
    settings = Settings(
        env=own.env, jobs=own.jobs, gpus=own.gpus, fresh=own.fresh, no_seed=True, timeout=_REPORT_SECONDS
    )
    legs = (Leg(session.device.kind),)
    with session.cache.scratch() as folder:
        (folder / _SCRIPT).write_text(vendors.report_script(makers))
        probe = Probe(_SCRIPT, {_SCRIPT: folder / _SCRIPT})
        runner = Runner(probe, session.backend, session.store, replace(session.supplies, settings=settings))

        def ask(setup: Setup) -> dict[str, str]:
            with contextlib.suppress(Untestable, InfrastructureError):  # the answer stands without them
                if not runner.stored(setup, legs):
                    runner.add(setup, legs)
                printed = session.store.read(runner.stored(setup, legs)[0].base.stdout)
                return vendors.reports_in(bytes(printed).decode(errors="replace"))
            return {}

        setups: list[Setup] = []
        setups += (each.setup for each in trials.values() if each.setup not in setups)
        with ThreadPoolExecutor(runner.width) as pool:
            found = list(pool.map(ask, setups))
    return {place: found[setups.index(trial.setup)] for place, trial in trials.items()}


def _concerns(session: Session, vendor: str, lock: Lock) -> bool:
    catalog = session.question.catalog
    if devices := catalog.vendors[vendor].devices:
        return session.device.kind in devices
    # An installation may hold frameworks that the probe never loads.
    imported = {name for module in session.question.probe.imports for name in catalog.providers(module)}
    used = {*(each.name for each in lock.packages), *lock.frameworks, *(imported & lock.inherited.keys())}
    return vendor in map(catalog.vendor_of, used)


def case(session: Session, exhibits: Sequence[Exhibit], locks: Sequence[Lock]) -> tuple[Case, tuple[Path, ...]]:
    """Also the files of those packages that no index has."""
    probe, sources = session.question.probe, session.sources
    wheels = tuple(dict.fromkeys(path for lock in locks for path in standalone.local_wheels(lock, sources)))
    named = [redact(url) for url in (sources.index, *sources.extra_indexes) if url and not local_path(url)]
    builds = (build for each in session.question.catalog.frameworks.values() for build in each.all_builds)
    public = {urlsplit(build.index).hostname for build in builds if build.index}
    indexes = tuple(url for url in named if urlsplit(url).hostname in public)
    found = Case(
        probe,
        tuple(exhibits),
        sizes={name: probe.files[name].stat().st_size for name in probe.shared},
        repositories=_repositories(session, locks),
        base_image=_base_image(session, locks),
        cpu=session.device.name if session.gpu is None else "" if session.settings.ray else hardware.cpu_name(),
        indexes=indexes,
        own_index=len(indexes) < len(named) or len(sources.folders) < len(sources.find_links),
        local=tuple(path.name for path in wheels),
    )
    return found, wheels


def _base_image(session: Session, locks: Sequence[Lock]) -> str:
    """One that a variable names is this site's own, and gives way to the usual one where that can hold the wheels."""
    catalog = session.question.catalog
    usual = catalog.images.base
    glibc = catalog.images.glibc.get(usual, catalog.images.glibc["other"])
    fits = all(_numbers(lock.target.glibc) <= _numbers(glibc) for lock in locks)
    if not session.settings.base_image and (fits or session.backend.name != "docker"):
        return usual
    return backends.base_image(session.settings, catalog)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def _repositories(session: Session, locks: Sequence[Lock]) -> dict[str, str]:
    """Of the packages that differ among `locks`."""
    found = {}
    for lock in locks:
        for package in lock.packages:
            if any(package not in other.packages for other in locks):
                entries = session.cache.packages.glob(f"{package.name}-{package.version}-*/site/*.dist-info/METADATA")
                if address := repository_in(entries):
                    found[lock.stands_for.get(package.name, package.name)] = address
    return found


def repository_in(metadata: Iterable[Path]) -> str | None:
    for path in metadata:
        with contextlib.suppress(OSError):
            named = _ADDRESS.findall(path.read_text(errors="replace").partition("\n\n")[0])
            if named:
                _, address = max(named, key=lambda each: bool(re.search("(?i)source|repo|code", each[0])))
                return str(address).removesuffix(".git")
    return None
