"""The host's side of confining a probe or a build script. guest/_bisect_env_confine.py does the work."""

import functools
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from bisect_env.host import bundled, files

_ABSOLUTE = re.compile(r"(?<![\w./~)}<])(/[\w.@+-]+)[\w./@+-]*")
_SETTINGS_AND_CODE = (".py", ".sh", ".yaml", ".yml", ".json", ".toml", ".ini", ".cfg")
_MOST_NAMED, _MOST_READ, _LARGEST_READ = 200, 2000, 1 << 18
_WEAK = (
    "This kernel allows neither user namespaces nor Landlock, so scripts are kept from your files only by a check "
    "inside Python 3.8 and later. That guards only against accidents."
)


def rules(scratch: Path, writable: Iterable[str], named: Iterable[str] = ()) -> dict[str, Any]:
    """Changes last only in `scratch` and `writable`. Elsewhere, near the `named` paths, they seem to succeed."""
    usual = ["/tmp", "/var/tmp", os.path.expanduser("~"), os.getcwd()]
    return {"scratch": str(scratch), "writable": list(writable), "named": [*usual, *named]}


@functools.lru_cache(maxsize=16)
def paths_named(texts: tuple[str, ...], sources: tuple[Path, ...]) -> list[str]:
    """Finds the absolute paths in the texts, and in those of the files that are code or settings."""
    wanted = [path for path in sources if path.suffix in _SETTINGS_AND_CODE][:_MOST_READ]
    contents = (files.text_or_nothing(path) for path in wanted if path.stat().st_size <= _LARGEST_READ)
    tops = {found[0]: found[1] for text in (*texts, *contents) for found in _ABSOLUTE.finditer(text)}
    return [path for path, top in tops.items() if os.path.isdir(top)][:_MOST_NAMED]


def confined(command: Sequence[str], given: dict[str, Any]) -> list[str]:
    return [sys.executable, "-I", "-S", str(bundled.GUEST / "_bisect_env_confine.py"), json.dumps(given), *command]


def notes(scratch: Path) -> Iterator[str]:
    """Says what the user should know of a confined process that has ended."""
    try:
        report = json.loads(files.text_or_nothing(scratch / "confined.json"))
        is_weak, discarded = report["means"] == "hook", report["discarded"]
    except (ValueError, KeyError, TypeError):  # the process could write there
        return
    if is_weak:
        yield _WEAK
    if discarded:
        yield "What the probe wrote outside its own folder was thrown away. --writable PATH lets such changes last."
