"""Refuses a run in which another copy shadows the varied package: every version would look alike, and pass for good."""

import base64
import csv
import os
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_env.errors import Untestable, UsageError
from bisect_env.host import files
from bisect_env.model.environment import Lock
from bisect_env.settings.layers import axis_names
from bisect_env.settings.schema import Settings

ORIGINS = "origins"
"""The result file that says where each top-level module was loaded from, in lines of MODULE FILE."""
_MOST_READ = 4 << 20


def varied_packages(lock: Lock, settings: Settings) -> set[str]:
    """The packages on an axis, under the names that they are installed by."""
    names = set(axis_names(settings))
    return names | {name for pair in lock.stands_for.items() if names & set(pair) for name in pair}


def check_installed(site: Path, varied: Collection[str]) -> None:
    """Refuses an environment in which another package overwrote a varied one, as keras-nightly does keras."""
    for package, record in _records(site, varied):
        init = f"{_main_module(record)}/__init__.py"
        if not record.get(init) or not (site / init).is_file():
            continue
        installed = _hash(site / init)
        if installed == record[init]:
            continue
        modules = {name for name in record if name.endswith(".py")}
        for other, other_record in _records(site):
            # The members of a namespace package share only its __init__.py.
            shares_most_modules = 2 * len(modules & other_record.keys()) > len(modules)
            if other_record.get(init) == installed and shares_most_modules:
                raise Untestable(f"{other} is installed too, and replaces the files of {package}")


def check_loaded(site: Path, seen_at: str, varied: Collection[str], origins: Path) -> None:
    """Refuses a run that imported a varied package only from outside its environment, which it saw at `seen_at`.

    One import from inside is enough, since a tool that a command starts may have a copy of its own.
    """
    if not origins.is_file() or origins.is_symlink():
        return
    with origins.open(errors="replace") as stream:
        loaded = [line.partition(" ")[::2] for line in stream.readlines(_MOST_READ)]
    for package, record in _records(site, varied):
        module = _main_module(record)
        paths = [path.strip() for name, path in loaded if name == module]
        if paths and not any(_is_below(path, seen_at) for path in paths):
            raise UsageError(
                f"the run took {package}, which is varied, from {paths[0]} and not from its environment",
                "Take that copy out of the probe's way, or start Python as plain `python`.",
            )


def _is_below(path: str, folder: str) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _records(site: Path, names: Collection[str] | None = None) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields each installed package with the hashes that its RECORD gives for its files."""
    for path in site.glob("*.dist-info/RECORD"):
        package = canonicalize_name(path.parent.stem.rpartition("-")[0])
        if (names is None or package in names) and path.is_file():
            rows = csv.reader(path.read_text(encoding="utf-8", errors="replace").splitlines())
            yield package, {row[0]: row[1] for row in rows if len(row) > 1}


def _main_module(record: Collection[str]) -> str:
    """The top-level module with most files. Many wheels also ship a stray `tests` or `examples`."""
    tops = Counter(name.partition("/")[0].partition(".")[0] for name in record if name.endswith((".py", ".so")))
    return max(sorted(tops.keys() - {"", "test", "tests", "examples", "docs"}), key=tops.__getitem__, default="")


def _hash(path: Path) -> str:
    return "sha256=" + base64.urlsafe_b64encode(bytes.fromhex(files.sha256(path))).rstrip(b"=").decode()
