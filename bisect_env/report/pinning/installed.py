"""Finds the environment that the user works in. It is often not the one that bisect-env is installed in."""

import os
import shutil
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from bisect_env.errors import BisectEnvError, UsageError
from bisect_env.host import bundled, processes
from bisect_env.model import codec
from bisect_env.model.environment import Installation

_TOOL_RECEIPTS = ("uv-receipt.toml", "pipx_metadata.json")
_UVX_FOLDERS = ("archive-v", "environments-v")


@dataclass(frozen=True)
class Installed:
    python: str
    chosen_by: str
    versions: dict[str, str]
    """Its packages, and `python`."""


def current(wanted: Collection[str]) -> Installed:
    """An active virtual environment decides. With none, the first likely Python that has any of `wanted`."""
    if active := os.environ.get("VIRTUAL_ENV"):
        if not (python := shutil.which("python", path=str(Path(active, "bin")))):
            raise UsageError(f"VIRTUAL_ENV is {active}, which has no bin/python", "Activate the environment to check.")
        return _described(python, "VIRTUAL_ENV")
    seen: dict[str, Installed] = {}
    failure = BisectEnvError("found no Python to check", "Activate the environment to check.")
    for python, why in _candidates():
        try:
            found = seen[python] = seen.get(python) or _described(python, why)
        except BisectEnvError as error:
            failure = error
            continue
        if not wanted or found.versions.keys() & wanted:
            return found
    if not seen:
        raise failure
    return next(iter(seen.values()))


def _candidates() -> Iterator[tuple[str, str]]:
    own = Path(sys.prefix)
    # pipx, `uv tool` and uvx make an environment for bisect-env alone.
    has_receipt = any((own / name).exists() for name in _TOOL_RECEIPTS)
    is_a_tool = has_receipt or own.resolve().parent.name.startswith(_UVX_FOLDERS)
    path = [each for each in os.get_exec_path() if not (is_a_tool and Path(each).resolve() == own.resolve() / "bin")]
    conda = os.environ.get("CONDA_PREFIX")
    places = [(path, "PATH"), ([f"{conda}/bin"] if conda else [], "CONDA_PREFIX"), ([".venv/bin"], "the .venv here")]
    for folders, why in places:
        pythons = (shutil.which(name, path=folder) for folder in folders for name in ("python", "python3"))
        if python := next(filter(None, pythons), None):
            yield os.path.abspath(python), why
    if not is_a_tool:
        yield sys.executable, "bisect-env's own"


def _described(python: str, why: str) -> Installed:
    """It reads metadata and imports no package."""
    done = processes.run([python, bundled.GUEST / "describe.py"])
    try:
        found = codec.loads(Installation, done.stdout.strip().rpartition("\n")[2])
    except ValueError:
        last = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise BisectEnvError(f"{python} cannot list its packages: {last}") from None
    return Installed(python, why, {**{each.name: each.version for each in found.distributions}, "python": found.python})
