"""Gives a run the data files that are too big to copy each time, without letting a probe change them for later runs.

A container gets them mounted read-only. A process of this host gets a hard link to the one copy in the cache, which
is checked after each run. Either way, a probe that turns out to write to one gets its own copy from then on.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from bisect_env.backends import workspace
from bisect_env.errors import InfrastructureError
from bisect_env.host import files
from bisect_env.host.cache import Cache
from bisect_env.model.probe import Probe
from bisect_env.probe import big

_SEALED_AT = 1_000_000_000
"""The modification time of every copy in the cache. A write changes it."""
_MODE = 0o555
_MOST_MOUNTS = 64
_LINKS, _IN_A_CONTAINER = "shared", "/opt/shared"
_DENIED = re.compile(rb"Read-only file system|Permission denied|resource busy|readonly database")


class SharedFiles:
    """In each method, `into` is the run's workspace, and `holder` the scratch folder that holds it."""

    def __init__(self, cache: Cache, note: Callable[[str], None]) -> None:
        self._cache = cache
        self._note = note
        self._written: set[str] = set()
        self._claimed: set[str] = set()

    @property
    def copied(self) -> frozenset[str]:
        """The hashes of the files that each run now gets a copy of."""
        return frozenset(self._written)

    def link(self, probe: Probe, into: Path, holder: Path) -> None:
        """Put the probe's shared files into the workspace as hard links."""
        for name, place in self._to_share(probe, into):
            files.link_or_copy(self._cached(probe, name, holder), place)

    def mount(self, probe: Probe, into: Path, holder: Path, seen_at: str) -> dict[str, str]:
        """The read-only mounts, by target, of a container that sees `into` at `seen_at`."""
        mounts = {}
        for number, (name, place) in enumerate(self._to_share(probe, into)):
            if number >= _MOST_MOUNTS:
                place.symlink_to(f"{_IN_A_CONTAINER}/{self._cached(probe, name, holder).name}")
                mounts[_IN_A_CONTAINER] = str(holder / _LINKS)
            else:
                is_readable_by_all = probe.files[name].stat().st_mode & 0o004
                source = _unchanged(probe, name) if is_readable_by_all else self._cached(probe, name, holder)
                mounts[f"{seen_at}/{place.relative_to(into)}"] = str(source.resolve())
        return mounts

    def was_written(self, probe: Probe, holder: Path, logs: Collection[Path], copied: Collection[str]) -> bool:
        """Whether the run has to be made again, since it or its neighbour wrote to a shared file, or tried to.

        `copied` is as it was when the run began.
        """
        if not probe.shared:
            return False
        denied = b"\n".join(line for log in logs for line in log.read_bytes().splitlines() if _DENIED.search(line))
        found = []
        for name, sha256 in probe.shared.items():
            link, size = holder / _LINKS / sha256, _unchanged(probe, name).stat().st_size
            was_denied = sha256 not in copied and size >= big.SMALL and os.fsencode(Path(name).name) in denied
            if was_denied or (link.exists() and not is_sealed(link, size, _MODE)):
                self._written.add(sha256)
                found.append(name)
        if found:
            self._note(f"The probe writes to {', '.join(found[:3])}, so each run gets a copy of its own.")
        return bool(found)

    def _to_share(self, probe: Probe, into: Path) -> Iterator[tuple[str, Path]]:
        """Yields the files to share and their places, largest first. It copies those that are small or get written."""
        for name in sorted(probe.shared, key=lambda name: -probe.files[name].stat().st_size):
            place = workspace.place_of(name, into)
            place.parent.mkdir(parents=True, exist_ok=True)
            place.unlink(missing_ok=True)
            if probe.shared[name] in self._written or probe.files[name].stat().st_size < big.SMALL:
                workspace.copy_file(_unchanged(probe, name), place)
            else:
                yield name, place

    def _cached(self, probe: Probe, name: str, holder: Path) -> Path:
        """A hard link to the cache's copy, outside the workspace. The copy is made if it is missing or damaged."""
        sha256, origin = probe.shared[name], _unchanged(probe, name)
        entry, link = self._cache.data / f"file-1-{sha256}", holder / _LINKS / sha256
        if link.exists():
            return link
        if sha256 not in self._claimed:
            self._cache.claim(entry)
            self._claimed.add(sha256)
        with self._cache.lock(f"data-{sha256[:2]}"):
            if not is_sealed(entry / "content", origin.stat().st_size, _MODE):
                with self._cache.scratch() as scratch:
                    (draft := scratch / "entry").mkdir()
                    workspace.copy_file(origin, draft / "content")
                    _unchanged(probe, name)
                    seal(draft / "content", _MODE)
                    files.remove_tree(entry)
                    draft.rename(entry)
            link.parent.mkdir(exist_ok=True)
            link.parent.chmod(0o755)
            files.link_or_copy(entry / "content", link)
        return link


def _unchanged(probe: Probe, name: str) -> Path:
    """The user's own file, once it is known to have the hash that is in the runs' keys."""
    path = probe.files[name]
    if not path.is_file() or big.sha256(path) != probe.shared[name]:
        raise InfrastructureError(f"{path} changed during the search", "Run the command again.")
    return path


def seal(path: Path, mode: int) -> None:
    """Mark a copy in the cache, so that `is_sealed` can tell without reading it whether a probe has changed it."""
    path.chmod(mode)
    os.utime(path, (_SEALED_AT, _SEALED_AT))


def is_sealed(path: Path, size: int, mode: int) -> bool:
    try:
        info = path.stat()
    except OSError:
        return False
    return (info.st_size, info.st_mtime_ns, info.st_mode & 0o777) == (size, _SEALED_AT * 10**9, mode)
