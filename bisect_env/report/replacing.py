"""Puts new output in place of earlier output, in a folder that may hold the user's own files too.

`parts` are the names that a command writes there. The last is removed first and moved in last, so a folder that has it
is complete. Writers lock the folder, and each first finishes or clears away what a killed one left.

Only what `WRITTEN` lists, with the hash that it lists, is ever deleted. An edited file is refused beforehand, and one
that the user has added stays where it is.
"""

import contextlib
import fcntl
import itertools
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence, Set
from pathlib import Path

from bisect_env.errors import UsageError
from bisect_env.host import files
from bisect_env.trials import saved

DRAFT = ".draft-"
WRITTEN = ".written.json"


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
        written = _written(folder)
        for name in _files_of(folder, parts):
            if name in written and not _is_as_written(folder / name, written[name]):
                raise UsageError(
                    f"--out: {folder / name} has been edited, and would be replaced",
                    "Rename or delete it, or name another folder.",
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
            hashes = {name: files.sha256(work / "new" / name) for name in _files_of(work / "new", parts)}
            (work / "new" / WRITTEN).write_text(json.dumps(hashes, indent=0))
            (work / "new").rename(work / "whole")
        finally:
            _finish(folder, work, parts)


def keep(folder: Path, into: Path, parts: Sequence[str]) -> None:
    """Takes the tool's own files in these parts over into a draft. The user's come back by themselves."""
    written = _written(folder)
    names = (name for name in _files_of(folder, parts) if name in written or not written)
    files.link_all(folder, {name: str(into / name) for name in names if not (folder / name).is_symlink()})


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
        _move([*parts[::-1], WRITTEN], folder, old)
        whole.rename(landing)
    _move([WRITTEN, *parts], landing, folder)
    _give_back(old, folder, parts)
    files.remove_tree(work)


def _give_back(old: Path, folder: Path, parts: Sequence[str]) -> None:
    """Returns to `folder` whatever in the replaced parts the tool cannot show that it wrote."""
    names, written = _files_of(old, parts), _written(old)
    if names and not written:  # format 1 has no such list, so all of it may be the user's
        old.rename(_free(folder / "earlier"))
        return
    for name in names:
        if not _is_as_written(old / name, written.get(name)):
            target = folder / name
            if os.path.lexists(target) or any(map(os.path.isfile, target.parents)):
                target = _free(folder / f"yours-{name.replace('/', '-')}"[-200:])
            target.parent.mkdir(parents=True, exist_ok=True)
            (old / name).rename(target)


def _written(folder: Path) -> dict[str, str]:
    try:
        return saved.load(dict[str, str], folder, WRITTEN)
    except (OSError, UsageError):
        return {}


def _files_of(folder: Path, parts: Sequence[str]) -> list[str]:
    """Lists the files and links in these parts. No link is followed."""
    found = []
    for part in parts:
        if (folder / part).is_dir() and not (folder / part).is_symlink():
            found += [f"{part}/{name}" for name, _ in files.walk(folder / part)]
        elif os.path.lexists(folder / part):
            found.append(part)
    return found


def _is_as_written(path: Path, sha256: str | None) -> bool:
    return bool(sha256) and path.is_file() and not path.is_symlink() and files.sha256(path) == sha256


def _free(path: Path) -> Path:
    numbered = (path.with_name(f"{path.stem}-{number}{path.suffix}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not os.path.lexists(each))


def _move(names: Sequence[str], origin: Path, target: Path) -> None:
    for name in names:
        if os.path.lexists(origin / name):
            (origin / name).rename(target / name)
