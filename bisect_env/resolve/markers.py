"""Converts between sets of Pythons and the markers or specifiers that select them, on Linux and this processor."""

import functools
import platform
import re
from itertools import groupby

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.specifiers import SpecifierSet

from bisect_env.probe.needs import poetry_range

Pythons = frozenset[int]
"""Minor versions of Python 3."""

ALL: Pythons = frozenset(range(5, 25))
NONE: Pythons = frozenset()
_MAX_MARKER_LENGTH = 20_000
_MAX_RANGE_LENGTH = 400
_LAST_PATCH = 99
_MEMBERSHIP = re.compile(r"""(['"][\w.-]+['"])\s+(not\s+)?in\s+(?:extras|dependency_groups)\b""")


@functools.lru_cache(maxsize=4096)
def holds_on(text: str | None) -> Pythons:
    """A file does not say which extras and groups were installed, so any one of them counts. Raises ValueError."""
    if not text:
        return ALL
    if len(text) > _MAX_MARKER_LENGTH:
        raise ValueError(f"has a marker that is longer than the limit of {_MAX_MARKER_LENGTH} characters")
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
    if len(text or "") > _MAX_RANGE_LENGTH:
        raise ValueError("its range of Pythons is too long to be one")
    alternatives = [_as_pep_440(each) for each in re.split(r"\|\|?", text or "")]
    return frozenset(minor for minor in ALL if any(allows_python(each, f"3.{minor}") for each in alternatives))


@functools.lru_cache(maxsize=4096)
def allows_python(specifiers: str, python: str) -> bool:
    """Whether any patch release of `python`, such as 3.11, meets `specifiers`."""
    parsed = SpecifierSet(specifiers)
    return any(f"{python}.{patch}" in parsed for patch in range(_LAST_PATCH, -1, -1))


def specifier(pythons: Pythons) -> str | None:
    """The inverse of `allowed_by`."""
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


def _as_pep_440(constraint: str) -> str:
    if not re.fullmatch(r"[\s,]*+(?:(?:\*|[<>=!~^]*\s*\d[\w.*+]*+)[\s,]*+)*", constraint):
        raise ValueError(f"'{constraint}' is not a range of Pythons")
    return poetry_range(re.sub(r"([<>]=?\s*[\d.]+)\.\*", r"\1", constraint))  # old releases wrote >=3.6.*


def _linux(minor: int, extra: str) -> dict[str, str]:
    full = f"3.{minor}.{_LAST_PATCH}"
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
