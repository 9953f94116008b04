"""Puts new output in place of earlier output, in a folder that may hold the user's own files too.

`parts` are the names that a command writes there. The last is removed first and moved in last, so a folder that has it
is complete. Writers lock the folder, and each first finishes or clears away what a killed one left.
"""

import contextlib
import fcntl
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence, Set
from pathlib import Path

from bisect_env.errors import UsageError
from bisect_env.host import files
from bisect_env.trials import saved

DRAFT = ".draft-"


def check(folder: Path, parts: Sequence[str], is_ours: Callable[[Path], bool]) -> None:
    """Refuses a folder that cannot be written or has another's file among `parts`. Call it before hours of work."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise UsageError(f"--out: {folder} is a file")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UsageError(f"--out: cannot write in {nearest}: {error.strerror}") from None
    with _locked(folder, parts) if folder.exists() else contextlib.nullcontext():
        for name in parts:
            if os.path.lexists(folder / name) and not is_ours(folder / name):
                raise UsageError(
                    f"--out: {folder} already has a '{name}' that this command did not write", "Name another folder."
                )


def has_mark(path: Path, mark: str) -> bool:
    """Whether a file starts as ours do, so that replacing it loses nothing."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return mark.encode() in stream.read(400)


def has_keys(folder: Path, name: str, keys: Set[str]) -> bool:
    """Whether a JSON file has the fields that ours do."""
    try:
        return keys <= set(json.loads(saved.existing(folder, name).read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError, UsageError):
        return False


@contextlib.contextmanager
def draft(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """An empty folder. If the block ends well, its `parts` replace those of `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder, parts) as work:
        try:
            (work / "new").mkdir(parents=True)
            yield work / "new"
            (work / "new").rename(work / "whole")
        finally:
            _finish(folder, work, parts)


@contextlib.contextmanager
def _locked(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """Gives the path for a draft. The lock is on the folder itself, so it leaves no file behind."""
    handle, work = os.open(folder, os.O_RDONLY), folder / f"{DRAFT}{parts[-1]}"
    try:
        with contextlib.suppress(OSError):  # some shared filesystems have no locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        _finish(folder, work, parts)
        yield work
    finally:
        os.close(handle)


def _finish(folder: Path, work: Path, parts: Sequence[str]) -> None:
    """Moves a complete draft into `folder`, and drops any other. It can be killed anywhere and run again.

    A draft is `new` while it is written, `whole` while the old parts leave, and `landing` while its own move in.
    """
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
