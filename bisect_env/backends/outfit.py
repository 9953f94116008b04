"""Puts a backend's supplies together, on the user's machine or on a cluster's node."""

import os
import shutil
from collections.abc import Callable

from bisect_env.backends.base import Supplies
from bisect_env.errors import UsageError
from bisect_env.host import bundled, processes
from bisect_env.host.cache import Cache
from bisect_env.model import codec
from bisect_env.model.environment import Gpu, Installation
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply.conda import Conda
from bisect_env.supply.packages import Packages
from bisect_env.supply.sources import Sources
from bisect_env.supply.uv import Uv


def supplies(
    settings: Settings,
    catalog: Catalog,
    cache: Cache,
    sources: Sources,
    inherited: Installation | None,
    gpu: Gpu | None,
    note: Callable[[str], None],
) -> Supplies:
    cache.room.limit = settings.cache_size
    packages = Packages(Uv(sources, cache), cache, always_compile=settings.metric is not None)
    return Supplies(settings, catalog, cache, sources, Conda(sources, cache), packages, inherited, gpu, note)


def describe(python: str) -> Installation:
    executable = shutil.which(os.path.expanduser(python))
    if executable is None:
        raise UsageError(
            f"--inherit: there is no program {python}", 'Name a Python, as with --inherit "$(which python3)".'
        )
    done = processes.run([os.path.abspath(executable), "-E", "-B", bundled.GUEST / "describe.py"])
    try:
        return codec.loads(Installation, done.stdout)
    except ValueError:
        raise UsageError(f"--inherit: {python} is not a working Python 3.5 or later: {done.stderr[-300:]}") from None
