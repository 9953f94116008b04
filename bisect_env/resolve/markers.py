"""Reduces environment markers to the Pythons on which they hold, on Linux and this processor."""

import functools
import platform
import re
from itertools import groupby

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.specifiers import SpecifierSet

Pythons = frozenset[int]
"""Minor versions of Python 3."""

ALL: Pythons = frozenset(range(5, 25))
_LONGEST = 20_000
_LONGEST_RANGE = 400
_PATCHES = (99, *range(40))
_MEMBERSHIP = re.compile(r"""(['"][\w.-]+['"])\s+(not\s+)?in\s+(?:extras|dependency_groups)\b""")


@functools.lru_cache(maxsize=4096)
def holds_on(text: str | None) -> Pythons:
    """A file does not say which extras and groups were installed, so any one of them counts. Raises ValueError."""
    if not text:
        return ALL
    if len(text) > _LONGEST:
        raise ValueError(f"has a marker that is longer than the limit of {_LONGEST} characters")
    text = _MEMBERSHIP.sub(lambda match: f"extra {'!=' if match[2] else '=='} {match[1]}", text)
    extras = {"", *re.findall(r"""extra\s*==\s*['"]([^'"]+)""", text)}
    try:
        parsed = Marker(text)
        return frozenset(minor for minor in ALL if any(parsed.evaluate(_linux(minor, extra)) for extra in extras))
    except (UndefinedComparison, UndefinedEnvironmentName, KeyError, RecursionError) as error:
        raise ValueError(f"cannot evaluate the marker {text[:80]!r}") from error


@functools.lru_cache(maxsize=256)
def allowed_by(text: str | None) -> Pythons:
    """`text` is a specifier, in PEP 440's spelling or Poetry's. Raises ValueError."""
    if len(text or "") > _LONGEST_RANGE:
        raise ValueError("its range of Pythons is too long to be one")
    choices = [SpecifierSet(_standard(choice)) for choice in re.split(r"\|\|?", text or "")]
    return frozenset(
        minor for minor in ALL if any(f"3.{minor}.{patch}" in each for each in choices for patch in _PATCHES)
    )


def specifier(pythons: Pythons) -> str | None:
    if pythons == ALL:
        return None
    low, high = min(pythons), max(pythons)
    if low == high:
        return f"==3.{low}.*"
    holes = [f"!=3.{minor}.*" for minor in range(low, high) if minor not in pythons]
    return ",".join([f">=3.{low}", *holes, *([f"<3.{high + 1}"] if high < max(ALL) else [])])


def marker(pythons: Pythons, among: Pythons) -> str:
    """The marker that picks `pythons` out of `among`; empty if they are all of them."""
    clauses = []
    for inside, stretch in groupby(sorted(among), pythons.__contains__):
        minors = list(stretch)
        low = [f'python_version >= "3.{minors[0]}"'] if minors[0] > min(among) else []
        high = [f'python_version < "3.{minors[-1] + 1}"'] if minors[-1] < max(among) else []
        if inside:
            clauses.append(" and ".join(low + high))
    return " or ".join(clauses)


def _standard(constraint: str) -> str:
    parts = re.findall(r"([<>=!~^]*)\s*([^\s,<>=!~^]+)", constraint)
    return ",".join(_clause(operator, version) for operator, version in parts if version != "*")


def _clause(operator: str, version: str) -> str:
    major_minor = ".".join(version.split(".")[:2])
    if operator == "^":
        return f">={version},=={version.partition('.')[0]}.*"
    if operator == "~":
        return f">={version},=={major_minor}.*"
    if operator in ("", "=", "=="):
        return f"=={major_minor.removesuffix('.*')}.*"
    return operator + (version if operator == "!=" else version.removesuffix(".*"))


def _linux(minor: int, extra: str) -> dict[str, str]:
    full = f"3.{minor}.{_PATCHES[0]}"
    return {
        "python_version": f"3.{minor}",
        "python_full_version": full,
        "implementation_version": full,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "os_name": "posix",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": {"arm64": "aarch64", "AMD64": "x86_64"}.get(platform.machine(), platform.machine()),
        "platform_release": "6.0",  # a real one, such as 6.1.0-rpi7, is often no version to compare with
        "extra": extra,
    }
