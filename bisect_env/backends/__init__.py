"""Where probes run: in containers or in virtual environments, on this host or on the nodes of a cluster.

Start with `base`, the interface, and then `local`, the steps of a run that `venv` and `containers` (docker) share:
`layout` assembles the packages, and `workspace` the probe's folder. `engine` and `images` talk to Docker, and
`runtimes` builds the images of a search. `standalone` writes the Dockerfiles of `build`. `cluster` sends runs to Ray.

A backend's module is imported when it is started, since the Docker SDK is slow to load.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from bisect_env.backends.base import Backend, Supplies, base_image
from bisect_env.errors import BackendUnavailable
from bisect_env.host.cache import Cache
from bisect_env.settings.schema import Settings

if TYPE_CHECKING:
    from bisect_env.backends.cluster.nodes import Cluster

__all__ = ["BACKENDS", "base_image", "joined", "start", "start_on"]


def _docker(supplies: Supplies) -> Backend:
    from bisect_env.backends.containers import DockerBackend

    return DockerBackend(supplies)


def _venv(supplies: Supplies) -> Backend:
    from bisect_env.backends.venv import VenvBackend

    return VenvBackend(supplies)


BACKENDS: dict[str, Callable[[Supplies], Backend]] = {"docker": _docker, "venv": _venv}


def start(supplies: Supplies) -> Backend:
    """The backend that --backend names, on this host."""
    if supplies.settings.backend != "auto":
        return BACKENDS[supplies.settings.backend](supplies)
    try:
        return _docker(supplies)
    except BackendUnavailable as failure:
        supplies.note(f"Using the venv backend, not docker: {failure}.")
        return _venv(supplies)


@contextlib.contextmanager
def joined(settings: Settings, cache: Cache, note: Callable[[str], None]) -> Iterator["Cluster"]:
    """A connection to the cluster that --ray names. Leaving it ends all that was started there."""
    from bisect_env.backends.cluster.link import connect
    from bisect_env.backends.cluster.nodes import Cluster

    with cache.scratch() as folder, contextlib.closing(connect(settings.ray or "", folder / "log")) as link:
        yield Cluster(link, settings, note)


def start_on(cluster: "Cluster", supplies: Supplies, tell: Callable[[str], None]) -> Backend:
    from bisect_env.backends.cluster.backend import ClusterBackend

    return ClusterBackend(cluster, supplies, tell)
