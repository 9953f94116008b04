"""Prefixes made of conda-forge packages, kept in the cache."""

import json
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_env.errors import InfrastructureError, Untestable
from bisect_env.host import files, processes
from bisect_env.host.cache import Cache
from bisect_env.model.codec import digest
from bisect_env.model.environment import Target
from bisect_env.supply import conda_worker
from bisect_env.supply.sources import Sources, redact

_RECORDS = "bisect-env-records.json"
_ATTEMPTS = 2


def channel() -> str:
    return os.environ.get("BISECT_ENV_CONDA_CHANNEL") or "conda-forge"


def channel_url() -> str:
    from rattler import Channel

    return redact(Channel(channel()).base_url).rstrip("/")


@dataclass(frozen=True)
class Prefix:
    path: Path
    records: tuple[str, ...]
    """name=version=build"""


class Conda:
    def __init__(self, sources: Sources, cache: Cache) -> None:
        self._sources = sources
        self._cache = cache

    def cached(self, specs: Sequence[str], target: Target) -> Prefix | None:
        path = self._path(specs, target)
        try:
            return Prefix(path, tuple(json.loads((path / _RECORDS).read_text())))
        except (FileNotFoundError, ValueError):
            return None

    def claim(self, specs: Sequence[str], target: Target, holder: Path | None = None) -> None:
        """Keep the prefix from eviction while the scratch folder `holder` exists, or else to the command's end."""
        self._cache.claim(self._path(specs, target), holder)

    def prefix(self, specs: Sequence[str], target: Target, in_image: str) -> Prefix:
        """`in_image` is the path that its files name. Programs in it also run from anywhere else."""
        path = self._path(specs, target)
        with self._cache.lock(path.name):
            if found := self.cached(specs, target):
                return found
            if self._sources.offline:
                raise Untestable(f"{' '.join(specs)} is not at hand, and cannot be fetched offline")
            with self._cache.scratch() as scratch:
                records = self._install(specs, target, in_image, scratch)
                files.remove_tree(scratch / "prefix" / "conda-meta")  # names this machine's paths
                (scratch / "prefix" / _RECORDS).write_text(records)
                files.remove_tree(path)
                (scratch / "prefix").rename(path)
        return Prefix(path, tuple(json.loads(records)))

    def _path(self, specs: Sequence[str], target: Target) -> Path:
        return (
            self._cache.runtimes / f"{re.sub(r'[^a-z0-9.]+', '-', specs[0]).strip('.-')}-{digest(specs, target)[:12]}"
        )

    def _install(self, specs: Sequence[str], target: Target, in_image: str, scratch: Path) -> str:
        job = {
            "channel": channel(),
            "specs": list(specs),
            "virtual": {"__unix": "0", "__linux": "4.18", "__glibc": target.glibc},
            "downloads": str(self._cache.downloads),
            "unpacked": str(scratch / "unpacked"),
            "prefix": str(scratch / "prefix"),
            "final_prefix": in_image,
        }
        (scratch / "job.json").write_text(json.dumps(job))
        for _ in range(_ATTEMPTS):
            files.remove_tree(scratch / "prefix")
            command = [sys.executable, "-P", conda_worker.__file__, str(scratch / "job.json")]
            done = processes.run(command, env=self._sources.environment())
            if done.returncode == 0:
                return done.stdout
            problem = redact(" ".join(done.stderr.split()))[:400]
            if done.returncode == conda_worker.NO_SOLUTION:
                raise Untestable(f"conda-forge has no {' '.join(specs)}: {problem}")
        raise InfrastructureError(
            f"cannot fetch {' '.join(specs)} from conda-forge: {problem}",
            "Check the network, or name a mirror in BISECT_ENV_CONDA_CHANNEL. The same command resumes.",
        )
