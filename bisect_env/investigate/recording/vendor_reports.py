"""Runs each vendor's own script for describing an environment, as their issue forms ask."""

import contextlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bisect_env.errors import InfrastructureError, Untestable
from bisect_env.investigate.running.session import Session
from bisect_env.model.environment import Lock
from bisect_env.model.probe import Probe
from bisect_env.model.run import Mode, Setup, Trial
from bisect_env.settings import vendors
from bisect_env.settings.schema import Settings
from bisect_env.trials.runner import Runner

_REPORT_SECONDS = 180.0
_SCRIPT = "describe_environment.py"


def collect(session: Session, trials: Mapping[str, Trial]) -> dict[str, dict[str, str]]:
    """Returns each folder's reports by vendor. They are stored like runs, and are not counted among them."""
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
    modes = (Mode(session.device.kind),)
    with session.cache.scratch() as folder:
        (folder / _SCRIPT).write_text(vendors.report_script(makers))
        probe = Probe(_SCRIPT, {_SCRIPT: folder / _SCRIPT})
        runner = Runner(probe, session.backend, session.store, replace(session.supplies, settings=settings))

        def ask(setup: Setup) -> dict[str, str]:
            with contextlib.suppress(Untestable, InfrastructureError):  # the answer stands without them
                if not runner.stored(setup, modes):
                    runner.add(setup, modes)
                printed = session.store.read(runner.stored(setup, modes)[0].base.stdout)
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
