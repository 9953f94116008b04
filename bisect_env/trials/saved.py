"""Reads a results folder. It may be a stranger's, so no path leads out of it, and damage is a UsageError."""

import contextlib
import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bisect_env.errors import UsageError
from bisect_env.model import codec
from bisect_env.model.finding import Finding
from bisect_env.model.run import Mode, Run, Setup

T = TypeVar("T")
RESULT, CASE = "result.json", "case.json"
SCHEMA = 1
_LARGEST_SAID, _LARGEST_TEXT = 128 << 20, 16 << 20
_FILE_ERRORS = (EOFError, MemoryError, RuntimeError, SyntaxError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)
_VALUE_ERRORS = (ArithmeticError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class SetupFile:
    """setup.json."""

    label: str
    setup: Setup


@dataclass(frozen=True)
class RunFile:
    """R-L.json, for run R of mode L."""

    leg: Mode
    """The name is that of format 1."""
    run: Run


@contextlib.contextmanager
def reading(what: object) -> Iterator[None]:
    """Turns what damaged files raise into a UsageError. Well-formed ones may still contradict each other."""
    try:
        yield
    except (*_FILE_ERRORS, *_VALUE_ERRORS) as error:
        raise UsageError(
            f"{what} is damaged: {type(error).__name__}: {' '.join(str(error).split())[:200]}",
            "The same search writes it anew, in another --out. If that does not help, it is a fault of bisect-env.",
        ) from None


def file(folder: Path, relative: str) -> Path:
    """A path that stays inside `folder`, wherever its links lead."""
    path = folder / relative
    if "\0" in relative or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise UsageError(f"{path} leads outside the results folder")
    return path


def existing(folder: Path, relative: str, max_bytes: int | None = None) -> Path:
    """A plain file, as reading a pipe would never end."""
    if not os.path.isfile(path := file(folder, relative)):
        raise UsageError(f"{path} is missing")
    if max_bytes is not None and path.stat().st_size > max_bytes:
        raise UsageError(f"{path} is larger than {max_bytes} bytes")
    return path


def load(kind: type[T], folder: Path, relative: str, max_bytes: int | None = None) -> T:
    path = existing(folder, relative, max_bytes)
    with reading(path):
        return codec.loads(kind, path.read_bytes())


def text(folder: Path, relative: str | None) -> str:
    """Empty if there is no such file."""
    is_there = relative and os.path.isfile(file(folder, relative))
    return existing(folder, relative or "", _LARGEST_TEXT).read_bytes().decode(errors="replace") if is_there else ""


def arrays_path(blob: str) -> str:
    return f"arrays/{Path(blob).name}"


def said_path(run: Run) -> str:
    return f"said/{Path(run.said or '').name}.jsonl.gz"


def has_said(folder: Path, run: Run) -> bool:
    """Whether the records of what it printed are there with their arrays. Format 1 has neither."""
    paths = [said_path(run), *map(arrays_path, filter(None, [run.objects]))]
    return bool(run.said) and all(os.path.isfile(file(folder, each)) for each in paths)


def said(folder: Path, run: Run) -> bytes:
    path = existing(folder, said_path(run))
    with reading(path), gzip.open(path) as stream:
        content = stream.read(_LARGEST_SAID)
        if stream.read(1):
            raise ValueError("it unpacks to more than a run can record")
    return content


def finding(folder: Path) -> Finding:
    if not os.path.lexists(folder / RESULT):
        raise UsageError(f"{folder} has no {RESULT}", "Name the folder that `run` or `sweep` printed after 'Results:'.")
    found = load(Finding, folder, RESULT)
    if found.schema > SCHEMA:
        raise UsageError(
            f"{folder / RESULT} has schema {found.schema}, and this release reads up to {SCHEMA}", "Upgrade bisect-env."
        )
    return found
