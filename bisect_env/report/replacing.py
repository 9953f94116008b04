"""Puts new output in place of earlier output, in a folder that may hold the user's own files too.

The last of a command's `parts` goes first and comes last, so that whenever it is there, all the others are its own.
Writers take turns, and each first finishes or clears away what a killed one left.
"""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bisect_env.errors import UsageError
from bisect_env.host import files

DRAFT = ".draft-"


def check(folder: Path, parts: Sequence[str], is_ours: Callable[[Path], bool]) -> None:
    """Before the work, so that hours of it do not end in a refusal."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise UsageError(f"--out: {folder} is a file")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UsageError(f"--out: cannot write in {nearest}: {error.strerror}") from None
    with _turn(folder, parts) if folder.exists() else contextlib.nullcontext():
        for name in parts:
            if os.path.lexists(folder / name) and not is_ours(folder / name):
                raise UsageError(
                    f"--out: {folder} already has a '{name}' that this command did not write", "Name another folder."
                )


def bears(path: Path, mark: str) -> bool:
    """Whether a file starts as ours do, so that replacing it loses nothing."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return mark.encode() in stream.read(400)


@contextlib.contextmanager
def draft(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """An empty folder. If the block ends well, its `parts` replace those of `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with _turn(folder, parts) as work:
        try:
            (work / "new").mkdir(parents=True)
            yield work / "new"
            (work / "new").rename(work / "whole")
        finally:
            _finish(folder, work, parts)


@contextlib.contextmanager
def _turn(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """The folder itself is locked, which leaves no file behind."""
    handle, work = os.open(folder, os.O_RDONLY), folder / f"{DRAFT}{parts[-1]}"
    try:
        with contextlib.suppress(OSError):  # some shared filesystems have no locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        _finish(folder, work, parts)
        yield work
    finally:
        os.close(handle)


def _finish(folder: Path, work: Path, parts: Sequence[str]) -> None:
    """The draft's name says how far it has come, so this can be cut off anywhere and begun again."""
    whole, old, landing = work / "whole", work / "old", work / "landing"
    for path in (work, whole, old, landing):
        if path.is_symlink():
            path.unlink()
    if whole.is_dir():
        old.mkdir(exist_ok=True)
        _move(parts[::-1], folder, old)
        whole.rename(landing)
    _move(parts, landing, folder)
    files.remove_tree(work)


def _move(names: Sequence[str], origin: Path, target: Path) -> None:
    for name in names:
        if os.path.lexists(origin / name):
            (origin / name).rename(target / name)
