"""Moves files between machines that share no disk: the driver's go to a node by content, and a run's come back."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from bisect_env.backends import shared_files, wheelhouse
from bisect_env.errors import InfrastructureError
from bisect_env.host import files
from bisect_env.host.cache import Cache
from bisect_env.model.codec import digest
from bisect_env.model.environment import Lock
from bisect_env.supply.sources import Sources, local_path

BATCH_BYTES = 8 << 20
_BATCH_CHUNKS = 2000


class Chunk(NamedTuple):
    name: str
    offset: int
    content: bytes


@dataclass(frozen=True)
class FileRef:
    """Names one of the driver's files by its content."""

    sha256: str
    size: int
    executable: bool = False
    name: str = "content"
    """Only a wheel keeps its own."""

    @property
    def path(self) -> str:
        """A node keeps the file at this path below its cache's data folder."""
        return f"sent-{digest(self)}/{self.name}"

    @property
    def mode(self) -> int:
        return 0o555 if self.executable else 0o444


class Hasher:
    """Reads each of the driver's files once, unless it changes."""

    def __init__(self) -> None:
        self._hashes: dict[tuple[Path, int, int], str] = {}

    def data(self, path: Path, known_sha256: str | None = None) -> FileRef:
        info = path.stat()
        key = path, info.st_size, info.st_mtime_ns
        if key not in self._hashes:
            self._hashes[key] = known_sha256 or files.sha256(path)
        return FileRef(self._hashes[key], info.st_size, executable=bool(info.st_mode & stat.S_IXUSR))

    def wheel(self, path: Path) -> FileRef:
        return replace(self.data(path), executable=False, name=path.name)


def wheels_to_send(lock: Lock, sources: Sources, hasher: Hasher) -> dict[FileRef, Path]:
    """The files that a node needs to install `lock`, and that only the driver's disk has."""
    sources = replace(sources, find_links=(*sources.find_links, *lock.vendor.find_links))
    found = {hasher.wheel(path): path for path in wheelhouse.build_tools(lock, sources)}
    for package, paths in wheelhouse.files_by_package(lock, sources).items():
        for path in paths:
            wheel = hasher.wheel(path)
            if package.url or {f"sha256:{wheel.sha256}", wheel.name} & set(package.hashes):
                found[wheel] = path
    return found


def remote_sources(sources: Sources) -> Sources:
    """The sources that a node can reach by itself. It uses its own proxies: the driver's may be on its loopback."""
    extra = [index for index in sources.extra_indexes if not local_path(index)]
    index, no_index = sources.index, sources.no_index
    if index and local_path(index):
        index, no_index = (extra.pop(), no_index) if extra else (None, True)
    return replace(
        sources,
        index=index,
        extra_indexes=tuple(extra),
        find_links=tuple(link for link in sources.find_links if not local_path(link)),
        no_index=no_index,
        ca_bundle=None,
        proxies=(),
    )


def batches(named: Mapping[str, Path]) -> Iterator[list[Chunk]]:
    """Small files go together and large ones in parts, so that neither Ray's store nor anyone's memory fills up."""
    batch: list[Chunk] = []
    room = BATCH_BYTES
    for name, path in named.items():
        with path.open("rb") as stream:
            at_end = False
            while not at_end:
                chunk = Chunk(name, stream.tell(), stream.read(room))
                batch.append(chunk)
                at_end = len(chunk.content) < room
                room -= len(chunk.content)
                if not room or len(batch) >= _BATCH_CHUNKS:
                    yield batch
                    batch, room = [], BATCH_BYTES
    if batch:
        yield batch


def write_batch(batch: Iterable[Chunk], folder: Path) -> None:
    """Makes only folders and plain files, so no name can lead out of `folder` through a link."""
    for name, offset, content in batch:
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


class ReceivedFiles:
    """What a node has been sent. It is part of the node's cache, so it serves later searches too."""

    def __init__(self, cache: Cache, holder: Path) -> None:
        """The files that it is asked about are not evicted while the scratch folder `holder` exists."""
        self._cache = cache
        self._holder = holder
        self._drafts = holder / "drafts"

    def path(self, file: FileRef) -> Path:
        return self._cache.data / file.path

    def missing(self, wanted: Collection[FileRef]) -> list[FileRef]:
        """Returns the files that must be sent: this node lacks them, or a probe has written to them."""
        self._cache.ledger.claim([self._cache.name_of(self.path(file).parent) for file in wanted], self._holder)
        return [file for file in wanted if not shared_files.is_sealed(self.path(file), file.size, file.mode)]

    def receive(self, batch: Iterable[Chunk]) -> None:
        write_batch(batch, self._drafts)

    def accept(self, received: Iterable[FileRef]) -> None:
        """Check files whose last chunk has come, and move them into the cache."""
        for file in received:
            draft = self._drafts / file.path
            if files.sha256(draft) != file.sha256:
                raise InfrastructureError("a file of the probe, or a wheel, changed while the search was using it")
            shared_files.seal(draft, file.mode)
            self.path(file).parent.mkdir(exist_ok=True)
            draft.replace(self.path(file))
