"""Gives each run on this host a copy of the probe's files. A copy of many files is mended and used again.

Looking at a file costs far less than copying and removing it.
"""

import contextlib
import os
import stat
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bisect_env.backends import workspace
from bisect_env.host import files
from bisect_env.host.cache import Cache
from bisect_env.model.probe import Probe

Marks = dict[str, tuple[int, ...]]
"""For each file and folder, what any change to it would alter."""
MANY = 200
_LONG_AGO = 1_000_000_000


class Copies:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._idle: dict[object, list[tuple[Path, Marks]]] = defaultdict(list)
        self._mutex = threading.Lock()

    @contextlib.contextmanager
    def lent(self, probe: Probe, work: Path) -> Iterator[None]:
        """In the block, the empty folder `work` holds the files."""
        if len(probe.files) < MANY:
            workspace.copy_probe(probe, work)
            yield
            return
        with self._mutex:
            idle = self._idle[tuple(probe.files.items())]
            place, marks = idle.pop() if idle else (Path(tempfile.mkdtemp(dir=self._cache.session_folder)), {})
        place.rename(work)
        work.chmod(0o755)
        intact = set(_without_changes(work, marks))
        lacking = {name: path for name, path in probe.files.items() if name not in intact}
        workspace.copy_probe(replace(probe, files=lacking), work)
        for name in lacking.keys() - probe.shared.keys():
            os.utime(work / name, (_LONG_AGO, _LONG_AGO))  # so that a write shows, however coarse the clock
        marks = {name: _mark(entry) for name, entry in _entries(work, "")}
        yield
        if not work.is_symlink():
            with contextlib.suppress(OSError), self._mutex:  # the probe may have removed it
                work.rename(place)
                idle.append((place, marks))


def _entries(root: Path, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """A folder comes before what it holds, and is not entered if it is gone by then."""
    for entry in list(os.scandir(os.path.join(root, prefix))):
        yield prefix + entry.name, entry
        if entry.is_dir(follow_symlinks=False) and os.path.lexists(entry.path):
            yield from _entries(root, f"{prefix}{entry.name}/")


def _mark(entry: os.DirEntry[str]) -> tuple[int, ...]:
    """It has ctime, which a probe cannot set back. That of a folder moves with its entries, and so is left out."""
    info = entry.stat(follow_symlinks=False)
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode,)
    return info.st_mode, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _without_changes(work: Path, marks: Marks) -> Iterator[str]:
    """Removes all that the last run made or changed, and yields the rest."""
    for name, entry in _entries(work, ""):
        if marks.get(name) == _mark(entry):
            yield name
        elif entry.is_dir(follow_symlinks=False):
            files.remove_tree(Path(entry.path))
        else:
            os.unlink(entry.path)
