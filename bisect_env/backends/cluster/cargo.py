"""Files between machines that share no disk: the driver's go to a node by their content, and a run's come back."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bisect_env.errors import InfrastructureError
from bisect_env.host import files
from bisect_env.host.cache import Cache
from bisect_env.model.codec import digest

LOAD_BYTES = 8 << 20
_PIECES_IN_A_LOAD = 2000
_SEALED_AT = 1_000_000_000

Piece = tuple[str, int, bytes]
"""A file's name, an offset, and what stands there."""


@dataclass(frozen=True)
class Parcel:
    sha256: str
    size: int
    executable: bool = False
    name: str = "content"
    """Only a wheel's means anything."""

    @property
    def path(self) -> str:
        return f"sent-{digest(self)}/{self.name}"


class Packer:
    """Reads each of the driver's files once, unless it changes."""

    def __init__(self) -> None:
        self._sums: dict[tuple[Path, int, int], str] = {}

    def parcel(self, path: Path, sha256: str | None = None, *, named: bool = False) -> Parcel:
        info = path.stat()
        key = path, info.st_size, info.st_mtime_ns
        if key not in self._sums:
            self._sums[key] = sha256 or files.sha256(path)
        if named:
            return Parcel(self._sums[key], info.st_size, name=path.name)
        return Parcel(self._sums[key], info.st_size, bool(info.st_mode & stat.S_IXUSR))


def loads(named: Mapping[str, Path]) -> Iterator[list[Piece]]:
    """Small files go together and large ones in parts, so that neither Ray's store nor anyone's memory fills up."""
    load: list[Piece] = []
    room = LOAD_BYTES
    for name, path in named.items():
        with path.open("rb") as stream:
            while True:
                offset, content = stream.tell(), stream.read(room)
                load.append((name, offset, content))
                is_all = len(content) < room
                room -= len(content)
                if not room or len(load) >= _PIECES_IN_A_LOAD:
                    yield load
                    load, room = [], LOAD_BYTES
                if is_all:
                    break
    if load:
        yield load


def unload(load: Iterable[Piece], folder: Path) -> None:
    """Makes only folders and plain files, so no name can lead out of `folder` through a link."""
    for name, offset, content in load:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise InfrastructureError(f"a node sent a file whose name leads out of its folder: {name[:200]!r}")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("ab" if offset else "wb") as stream:
            stream.write(content)


def plain_files(folder: Path) -> dict[str, Path]:
    """A probe may have left links or pipes, or put one in the folder's place."""
    if folder.is_symlink() or not folder.is_dir():
        return {}
    found = (name for name, info in files.walk(folder) if stat.S_ISREG(info.st_mode))
    return {name: folder / name for name in found if os.access(folder / name, os.R_OK)}


class Depot:
    """What a node has received. It is a part of the node's cache, so it serves later searches too."""

    def __init__(self, cache: Cache, holder: Path) -> None:
        """What it is asked for is not evicted while the scratch folder `holder` exists."""
        self._cache = cache
        self._holder = holder
        self._drafts = holder / "drafts"

    def place(self, parcel: Parcel) -> Path:
        return self._cache.data / parcel.path

    def missing(self, parcels: Collection[Parcel]) -> list[Parcel]:
        self._cache.ledger.claim([self._cache.name_of(self.place(each).parent) for each in parcels], self._holder)
        return [parcel for parcel in parcels if not self._is_intact(parcel)]

    def receive(self, load: Iterable[Piece]) -> None:
        unload(load, self._drafts)

    def accept(self, parcels: Iterable[Parcel]) -> None:
        for parcel in parcels:
            draft = self._drafts / parcel.path
            if files.sha256(draft) != parcel.sha256:
                raise InfrastructureError("a file of the probe, or a wheel, changed while the search was using it")
            draft.chmod(0o555 if parcel.executable else 0o444)
            os.utime(draft, (_SEALED_AT, _SEALED_AT))
            self.place(parcel).parent.mkdir(exist_ok=True)
            draft.replace(self.place(parcel))

    def _is_intact(self, parcel: Parcel) -> bool:
        """A probe that writes to a linked file moves its time."""
        try:
            info = self.place(parcel).stat()
        except OSError:
            return False
        return (info.st_size, info.st_mtime) == (parcel.size, _SEALED_AT)
