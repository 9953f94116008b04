"""Refuses a run that does not get the varied package: every version would look alike, and pass for good."""

import base64
import csv
import os
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_env.errors import Untestable, UsageError
from bisect_env.host import files

ORIGINS = "origins"
"""Among a run's results: lines of MODULE FILE."""
_MOST_READ = 4 << 20


def check_installed(site: Path, varied: Collection[str]) -> None:
    """keras-nightly has the files of keras, and one of the two has to give way."""
    for package, record in _records(site, varied):
        first = f"{_main_module(record)}/__init__.py"
        if record.get(first) and (site / first).is_file() and _hash(site / first) != record[first]:
            modules = {name for name in record if name.endswith(".py")}
            for other, its in _records(site):  # the members of a namespace share only its first file
                if its.get(first) == _hash(site / first) and 2 * len(modules & its.keys()) > len(modules):
                    raise Untestable(f"{other} is installed too, and replaces the files of {package}")


def check_loaded(site: Path, seen_at: str, varied: Collection[str], origins: Path) -> None:
    """`seen_at` is where the run saw its environment. A tool that a command starts may have a copy of its own."""
    if not origins.is_file() or origins.is_symlink():
        return
    with origins.open(errors="replace") as stream:
        loaded = [line.partition(" ")[::2] for line in stream.readlines(_MOST_READ)]
    for package, record in _records(site, varied):
        paths = [path.strip() for module in [_main_module(record)] for name, path in loaded if name == module]
        if paths and not any(_is_below(path, seen_at) for path in paths):
            raise UsageError(
                f"the run took {package}, which is varied, from {paths[0]} and not from its environment",
                "Take that copy out of the probe's way, or start Python as plain `python`.",
            )


def _is_below(path: str, folder: str) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _records(site: Path, names: Collection[str] | None = None) -> Iterator[tuple[str, dict[str, str]]]:
    """Each package, with the hash of each of its files."""
    for path in site.glob("*.dist-info/RECORD"):
        package = canonicalize_name(path.parent.stem.rpartition("-")[0])
        if (names is None or package in names) and path.is_file():
            rows = csv.reader(path.read_text(encoding="utf-8", errors="replace").splitlines())
            yield package, {row[0]: row[1] for row in rows if len(row) > 1}


def _main_module(record: Collection[str]) -> str:
    """The largest. Wheels also ship a stray `tests` or `examples`, as many a project does."""
    tops = Counter(name.partition("/")[0].partition(".")[0] for name in record if name.endswith((".py", ".so")))
    return max(sorted(tops.keys() - {"", "test", "tests", "examples", "docs"}), key=tops.__getitem__, default="")


def _hash(path: Path) -> str:
    return "sha256=" + base64.urlsafe_b64encode(bytes.fromhex(files.sha256(path))).rstrip(b"=").decode()
