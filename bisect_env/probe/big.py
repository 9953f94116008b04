"""Chooses the data files that are too big to copy for each run, and caches their hashes."""

import contextlib
import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from bisect_env.errors import UsageError
from bisect_env.host import cache, files
from bisect_env.model.codec import digest

LIMIT = 100_000_000
SMALL = 64 << 10
"""Below this, a copy costs no more than a link and its checks."""


def choose(found: Mapping[str, Path]) -> dict[str, str]:
    """The sha256 of each file to share: the largest, until what is left to copy is within the limit."""
    sizes = {name: _size(path) for name, path in found.items()}
    left, chosen = sum(sizes.values()), {}
    for name in sorted(sizes, key=lambda name: (-sizes[name], name)):
        if left > LIMIT and sizes[name] >= SMALL and not name.endswith(".py"):
            chosen[name] = sha256(found[name])
            left -= sizes[name]
    return dict(sorted(chosen.items()))


def sha256(path: Path) -> str:
    return _sha256(path, _identity(path))


@functools.cache
def _sha256(path: Path, before: tuple[int, ...]) -> str:
    cached = cache.default_root() / "data" / "hashes-1" / digest(before)
    with contextlib.suppress(OSError, ValueError):
        if re.fullmatch(r"[0-9a-f]{64}", known := cached.read_text()):
            return known
    found = files.sha256(path)
    if _identity(path) != before:
        raise UsageError(f"{path} is being written to", "Try again when it is whole.")
    with contextlib.suppress(OSError):  # it is only hashed again
        files.write_atomically(cached, found)
    return found


def _identity(path: Path) -> tuple[int, ...]:
    """Includes ctime, which unlike mtime cannot be set back."""
    info = path.stat()
    return info.st_dev, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _size(path: Path) -> int:
    if not os.access(path, os.R_OK):
        raise UsageError(f"cannot read {path}, which goes with the probe")
    return path.stat().st_size
