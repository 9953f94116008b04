"""Refuses results whose words would be more than words in a path, a Dockerfile, a requirements file or a shell."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from bisect_env.errors import UsageError
from bisect_env.model.environment import Lock
from bisect_env.model.record import Case, Side

# Brackets, as in [user], stand where something private was taken out.
_VARIABLE = r"[\w\[\]]+"
_ADDRESS = r"https?://\S+"
_PACKAGE = r"(?!.*(?:\s-|\\|\$\{))[\w\[].*"
"""No option, no further line, and none of the reader's variables, which installers would fill in."""


def path(name: str) -> str:
    """`name`, which is to lie below some folder."""
    if not name or name.startswith("/") or ".." in PurePosixPath(name).parts or "\0" in name:
        raise UsageError(f"the results name the file {name!r}, which leads outside their folder")
    return name


def of_case(case: Case, apt: Iterable[str]) -> None:
    probe = case.probe
    folders = filter(None, (probe.script, *probe.import_paths))
    for name in (*probe.files, *probe.shared, *case.withheld, *case.local, *folders):
        path(name)
    _all(probe.secrets, _VARIABLE, "variable")
    _all(case.indexes, _ADDRESS, "index")
    _all(apt, _PACKAGE, "package")


def of_side(side: Side, lock: Lock) -> None:
    _all([lock.python], r"\d+\.\d+", "Python")
    _all([lock.target.machine], r"\w+", "machine")
    _all((name for launch in side.launches for name in launch.env), _VARIABLE, "variable")
    _all((*lock.vendor.indexes, *lock.vendor.find_links), _ADDRESS, "index")
    pins = (f"{name}=={version}" for name, version in lock.versions.items())
    _all((*pins, *(each.requirement for each in lock.packages)), _PACKAGE, "package")
    _all((*side.python_specs, *lock.system.conda, *lock.system.apt), _PACKAGE, "package")


def _all(texts: Iterable[str], pattern: str, kind: str) -> None:
    for text in texts:
        if not (re.fullmatch(pattern, text) and text.isprintable()):
            raise UsageError(f"the results name the {kind} {text[:80]!r}, which cannot be one")
