"""Keeps the cache within its size limit, and within the disk, by evicting what was used longest ago."""

import contextlib
import errno
import re
import shutil
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

from bisect_env.errors import DiskFull, InfrastructureError
from bisect_env.host import files
from bisect_env.host.cache import IMAGES, NEVER_EVICTED, PARTS, Cache

T = TypeVar("T")
_NO_SPACE = re.compile(r"no space left|disk quota exceeded|disk is full", re.IGNORECASE)
_MOST_KEPT_FREE = 2 * 10**9
_AS_GOOD_AS_FULL = 1 << 18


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
        if not _NO_SPACE.search(str(error)):
            raise
        raise DiskFull from None


class Room:
    def __init__(self, cache: Cache, limit: int) -> None:
        self.remove_image: Callable[[str], None] | None = None
        """Set by whoever holds an engine. Without one, images are neither counted nor evicted."""
        self.has_evicted = False
        self._cache = cache
        self._limit = limit
        self._largest_addition = 0
        self._times_full = 0

    def adding(self, add: Callable[[], T]) -> T:
        """Call `add` with room made for as much as was ever added at once; on a full disk, again with all there is."""
        before = self.trim(self._largest_addition)
        try:
            with telling_a_full_disk():
                added = add()
        except DiskFull:
            self._times_full += 1
            self.trim(self._limit)
            with telling_a_full_disk():
                added = add()
        self._largest_addition = max(self._largest_addition, sum(self._sizes().values()) - before)
        self.trim()
        return added

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Raises DiskFull if the disk was seen full meanwhile: a probe may take that for anything."""
        times = self._times_full
        with telling_a_full_disk():
            yield
        if self._times_full > times or shutil.disk_usage(self._cache.root).free < _AS_GOOD_AS_FULL:
            raise DiskFull

    def trim(self, to_come: int = 0) -> int:
        """Returns the bytes that could be evicted some day and are still there."""
        ledger = self._cache.ledger
        with ledger.frozen() as claimed:
            sizes, disk = self._sizes(), shutil.disk_usage(self._cache.root)
            over_the_limit = sum(sizes.values()) + self._fixed + to_come - self._limit
            excess = max(over_the_limit, min(_MOST_KEPT_FREE, disk.total // 10) + to_come - disk.free)
            for name in sorted(sizes.keys() - claimed, key=ledger.last_use):
                if excess <= 0:
                    break
                with contextlib.suppress(InfrastructureError):  # an image that somebody's container stands on
                    self._evict(name)
                    excess -= sizes.pop(name)
        return sum(sizes.values())

    @cached_property
    def _fixed(self) -> int:
        return sum(files.disk_usage(self._cache.root / part) for part in NEVER_EVICTED)

    def _sizes(self) -> dict[str, int]:
        root, ledger = self._cache.root, self._cache.ledger
        parts = (root / part for part in PARTS if part not in NEVER_EVICTED)
        names = [f"{part.name}/{entry.name}" for part in parts for entry in part.glob("*") if entry.is_dir()]
        return {name: ledger.size(name) for name in [*names, *(ledger.names(IMAGES) if self.remove_image else ())]}

    def _evict(self, name: str) -> None:
        part, _, entry = name.partition("/")
        if part == IMAGES and self.remove_image:
            self.remove_image(entry)
        else:
            # It leaves its place in one step, so that a kill cannot leave half of it there.
            doomed = self._cache.session_folder / "evicted"
            (self._cache.root / name).rename(doomed)
            files.remove_tree(doomed)
        self._cache.ledger.forget(name)
        self.has_evicted = True
