"""Keeps the cache within its size limit, and within the disk, by evicting what was used longest ago."""

import contextlib
import errno
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from bisect_env.errors import DiskFull, InfrastructureError
from bisect_env.host import files
from bisect_env.host.ledger import IMAGES, NEVER_EVICTED, PARTS, UV, Ledger

T = TypeVar("T")
_NO_SPACE = re.compile(r"no space left|disk quota exceeded|disk is full", re.IGNORECASE)
_MOST_KEPT_FREE = 2 * 10**9
_NO_LIMIT = 1 << 62
_AS_GOOD_AS_FULL = 1 << 18


def is_a_full_disk(message: str) -> bool:
    return bool(_NO_SPACE.search(message))


@contextlib.contextmanager
def telling_a_full_disk() -> Iterator[None]:
    """Raises DiskFull for it, whoever met it."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise DiskFull from None
    except InfrastructureError as error:
        if not is_a_full_disk(str(error)):
            raise
        raise DiskFull from None


class Room:
    def __init__(self, root: Path, ledger: Ledger, scratch: Path) -> None:
        self.limit = _NO_LIMIT
        self.remove_image: Callable[[str], None] | None = None
        """Set by whoever holds an engine. Without one, images are neither counted nor evicted."""
        self.is_tight = False
        """Something had to go, so nothing should be fetched on a guess."""
        self._root, self._ledger, self._scratch = root, ledger, scratch
        self._largest_addition = 0
        self._times_full = 0

    def adding(self, add: Callable[[], T]) -> T:
        """Call `add` with room made for as much as was ever added at once."""
        before = self.trim(self._largest_addition)
        added = self.insisting(add)
        self._largest_addition = max(self._largest_addition, sum(self._sizes().values()) - before)
        self.trim()
        return added

    def insisting(self, work: Callable[[], T]) -> T:
        """Call `work` and, if the disk is full, again with all the room that can be made."""
        try:
            with telling_a_full_disk():
                return work()
        except DiskFull:
            self._make_all_room()
        with telling_a_full_disk():
            return work()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Raises DiskFull if the disk was seen full meanwhile: a probe may take that for anything."""
        times = self._times_full
        try:
            with telling_a_full_disk():
                yield
            if shutil.disk_usage(self._root).free < _AS_GOOD_AS_FULL:
                raise DiskFull
        except DiskFull:
            self._make_all_room()
            raise
        if self._times_full > times:
            raise DiskFull

    def _make_all_room(self) -> None:
        self._times_full, self.is_tight = self._times_full + 1, True
        self.trim(_NO_LIMIT)

    def trim(self, to_come: int = 0) -> int:
        """Returns the bytes that could be evicted some day and are still there."""
        with self._ledger.frozen() as claimed:
            sizes, disk = self._sizes(), shutil.disk_usage(self._root)
            over_the_limit = sum(sizes.values()) + self._fixed + to_come - self.limit
            excess = max(over_the_limit, min(_MOST_KEPT_FREE, disk.total // 10) + to_come - disk.free)
            for name in sorted(sizes.keys() - claimed, key=lambda name: (name != UV, self._ledger.last_use(name))):
                if excess <= 0:
                    break
                # An image that somebody's container stands on, or stale bytecode that another has just removed.
                with contextlib.suppress(InfrastructureError, FileNotFoundError):
                    self._evict(name)
                    excess -= sizes.pop(name)
        return sum(sizes.values())

    @cached_property
    def _fixed(self) -> int:
        entries = (
            entry for part in NEVER_EVICTED for entry in (self._root / part).glob("*") if entry != self._root / UV
        )
        return sum(map(files.disk_usage, entries))

    def _sizes(self) -> dict[str, int]:
        root, ledger = self._root, self._ledger
        parts = (root / part for part in PARTS if part not in NEVER_EVICTED)
        names = [f"{part.name}/{entry.name}" for part in parts for entry in part.glob("*") if entry.is_dir()]
        sizes = {name: ledger.size(name) for name in [*names, *(ledger.names(IMAGES) if self.remove_image else ())]}
        return sizes | ({UV: files.disk_usage(root / UV)} if (root / UV).is_dir() else {})

    def _evict(self, name: str) -> None:
        part, _, entry = name.partition("/")
        if part == IMAGES and self.remove_image:
            self.remove_image(entry)
        else:
            # It leaves its place in one step, so that a kill cannot leave half of it there.
            doomed = self._scratch / f"evicted-{uuid.uuid4().hex}"
            (self._root / name).rename(doomed)
            files.remove_tree(doomed)
        self._ledger.forget(name)
        self.is_tight = True
