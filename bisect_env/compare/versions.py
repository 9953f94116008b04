"""Recognises where a probe prints the version of something in its environment. That is no result."""

import functools
import re
from collections.abc import Iterable

from bisect_env.model.run import Run

_DOTTED = re.compile(r"\d+(?:[._-]\d+)+(?:[._-]?(?:a|b|rc|post|dev)\d+)*(?:\+[a-z0-9]+)?")


def packages_of(run: Run) -> dict[str, set[str]]:
    """For each way to write a version, the packages that have it. GPU libraries count, whatever brought them."""
    packages: dict[str, set[str]] = {}
    for name, version in {**run.intended, **run.facts, **run.versions}.items():
        for spelling in _spellings(version.partition("+")[0]):
            packages.setdefault(spelling, set()).add(name)
    return packages


def as_version(cell: str, numbers: Iterable[float] = ()) -> str:
    """`(2, 1, 0)` and `[2, 1]` are versions too."""
    parts = [f"{each:g}" for each in numbers] or (re.findall(r"(?<!\w)\d+", cell) if cell.startswith("(") else [])
    return ".".join(parts[:3]) if parts else cell.partition("+")[0]


def hidden_in(name: str, run: Run) -> str:
    """A file's name, with a mark for each version in it."""
    if not _DOTTED.search(name):
        return name
    known = packages_of(run)

    def hidden(found: re.Match[str]) -> str:
        """The version may be followed by a counter, as in `out_2.1.0_3`."""
        ends = (end for end in range(len(found[0]), 0, -1) if not found[0][end : end + 1].isdigit())
        end = next((end for end in ends if re.sub("[_-]", ".", found[0][:end].partition("+")[0]) in known), 0)
        return "<version>" + found[0][end:] if end else found[0]

    return _DOTTED.sub(hidden, name)


@functools.lru_cache(maxsize=4096)
def _spellings(version: str) -> frozenset[str]:
    """A version may be printed in full, cut to two or three parts, or packed into one integer as GPU libraries do."""
    release = re.match(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", version)
    if release is None:
        return frozenset({version})
    major, minor, patch = (int(part or 0) for part in release.groups())
    packed = (str(major * scale + minor * 100 + patch) for scale in (1000, 10000) if major)
    hyphenated = re.sub(r"(?<=\d)\.?(?=(?:a|b|rc|dev)\d)", "-", version)  # 2.16.0rc0 may call itself 2.16.0-rc0
    short = version.partition(".post")[0], f"{major}.{minor}", f"{major}.{minor}.{patch}"
    return frozenset({version, hyphenated, *short, *packed})
