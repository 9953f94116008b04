"""Prefixes made of conda-forge packages, kept in the cache."""

import contextlib
import json
import os
import re
import struct
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_env.errors import DiskFull, InfrastructureError, Untestable
from bisect_env.host import files, processes
from bisect_env.host.cache import Cache
from bisect_env.host.room import is_a_full_disk
from bisect_env.model import codec
from bisect_env.model.environment import Target
from bisect_env.supply import conda_worker, inventory
from bisect_env.supply.sources import Sources, redact

_RECORDS = "bisect-env-records.json"
_PAUSES = (0, 1, 4)


def channel() -> str:
    return os.environ.get("BISECT_ENV_CONDA_CHANNEL") or "conda-forge"


def channel_url() -> str:
    from rattler import Channel

    return re.sub(r"/t/[^/]+", "", redact(Channel(channel()).base_url)).rstrip("/")  # conda's place for a token


@dataclass(frozen=True)
class Prefix:
    path: Path
    records: tuple[str, ...]
    """name=version=build"""


class Conda:
    def __init__(self, sources: Sources, cache: Cache) -> None:
        self._sources = sources
        self._cache = cache
        self._intact: dict[Path, Prefix] = {}
        self._failure: InfrastructureError | None = None

    def cached(self, specs: Sequence[str], target: Target) -> Prefix | None:
        """None also for one that is damaged."""
        path = self._path(specs, target)
        if path not in self._intact and inventory.holds(path):
            with contextlib.suppress(OSError, ValueError):
                self._intact[path] = Prefix(path, codec.loads(tuple[str, ...], (path / _RECORDS).read_bytes()))
        return self._intact.get(path) if path.is_dir() else None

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
                records = self._cache.room.retry_if_full(lambda: self._install(specs, target, in_image, scratch))
                files.remove_tree(scratch / "prefix" / "conda-meta")  # names this machine's paths
                (scratch / "prefix" / _RECORDS).write_text(records)
                _revive_bytecode(scratch / "prefix")
                inventory.write(scratch / "prefix")
                files.remove_tree(path)
                (scratch / "prefix").rename(path)
        return Prefix(path, tuple(json.loads(records)))

    def _path(self, specs: Sequence[str], target: Target) -> Path:
        stem = re.sub(r"[^a-z0-9.]+", "-", specs[0]).strip(".-")
        return self._cache.runtimes / f"{stem}-{codec.digest(specs, target)[:12]}"

    def _install(self, specs: Sequence[str], target: Target, in_image: str, scratch: Path) -> str:
        """A channel that cannot be reached is not waited for again."""
        if self._failure:
            raise self._failure
        kept = self._cache.downloads / "repodata"
        for pause in _PAUSES:
            processes.pause(pause)
            # The kept listing may be damaged or out of date, so only the first attempt believes it.
            done = self._attempt(specs, target, in_image, scratch, scratch / "repodata" if pause else kept)
            if done.returncode == 0:
                if pause:
                    files.remove_tree(kept)
                return done.stdout
            problem = redact(" ".join(done.stderr.split()))[:400] or f"it ended with status {done.returncode}"
            if is_a_full_disk(done.stderr):
                raise DiskFull
            if done.returncode == conda_worker.NO_SOLUTION and pause:
                raise Untestable(f"conda-forge has no {' '.join(specs)}: {problem}")
        self._failure = InfrastructureError(
            f"cannot fetch {' '.join(specs)} from conda-forge: {problem}",
            "Check the network, or name a mirror in BISECT_ENV_CONDA_CHANNEL. The same command resumes.",
        )
        raise self._failure

    def _attempt(
        self, specs: Sequence[str], target: Target, in_image: str, scratch: Path, repodata: Path
    ) -> subprocess.CompletedProcess[str]:
        job = {
            "channel": channel(),
            "specs": list(specs),
            "virtual": {"__unix": "0", "__linux": "4.18", "__glibc": target.glibc},
            "timeout": self._sources.timeout,
            "repodata": str(repodata),
            "unpacked": str(scratch / "unpacked"),
            "prefix": str(scratch / "prefix"),
            "final_prefix": in_image,
        }
        (scratch / "job.json").write_text(json.dumps(job))
        files.remove_tree(scratch / "prefix")
        command = [sys.executable, "-P", conda_worker.__file__, str(scratch / "job.json")]
        return processes.run(command, env=self._sources.environment())


def _revive_bytecode(prefix: Path) -> None:
    """Archives round times, so a third of a Python's bytecode is a second out, and every run would compile it again."""
    for bytecode in prefix.glob("lib/python*/**/__pycache__/*.pyc"):
        source = bytecode.parent.with_name(f"{bytecode.name.partition('.')[0]}.py")
        with contextlib.suppress(OSError, struct.error), bytecode.open("rb") as stream:
            (_, flags, modified, size), info = struct.unpack("<4I", stream.read(16)), source.stat()
            if flags == 0 and size == info.st_size and abs(modified - info.st_mtime) <= 1:
                os.utime(source, (modified, modified))
