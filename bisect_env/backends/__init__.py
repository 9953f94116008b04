"""Where probes run: in containers or in virtual environments, on this host or on the nodes of a cluster."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from bisect_env.errors import BackendUnavailable

if TYPE_CHECKING:
    from bisect_env.backends.base import Backend, Supplies
    from bisect_env.backends.cluster.nodes import Cluster
    from bisect_env.host.cache import Cache
    from bisect_env.settings.catalog import Catalog
    from bisect_env.settings.schema import Settings


def _docker(supplies: "Supplies") -> "Backend":
    from bisect_env.backends.containers import DockerBackend

    return DockerBackend(supplies)


def _venv(supplies: "Supplies") -> "Backend":
    from bisect_env.backends.venv import VenvBackend

    return VenvBackend(supplies)


BACKENDS: dict[str, Callable[["Supplies"], "Backend"]] = {"docker": _docker, "venv": _venv}


def start(supplies: "Supplies") -> "Backend":
    if supplies.settings.backend != "auto":
        return BACKENDS[supplies.settings.backend](supplies)
    try:
        return _docker(supplies)
    except BackendUnavailable as failure:
        supplies.note(f"Using the venv backend, not docker: {failure}.")
        return _venv(supplies)


@contextlib.contextmanager
def joined(settings: "Settings", cache: "Cache", note: Callable[[str], None]) -> Iterator["Cluster"]:
    """The cluster that --ray names. Leaving it ends all that was started there."""
    from bisect_env.backends.cluster.link import connect
    from bisect_env.backends.cluster.nodes import Cluster

    with cache.scratch() as folder, contextlib.closing(connect(settings.ray or "", folder / "log")) as link:
        yield Cluster(link, settings, note)


def start_on(cluster: "Cluster", supplies: "Supplies", tell: Callable[[str], None]) -> "Backend":
    from bisect_env.backends.cluster.backend import ClusterBackend

    return ClusterBackend(cluster, supplies, tell)


def base_image(settings: "Settings", catalog: "Catalog") -> str:
    return settings.base_image or os.environ.get("BISECT_ENV_BASE_IMAGE") or catalog.images.base
