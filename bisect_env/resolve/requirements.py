"""Reads and writes PEP 508 requirements, which are passed around as text, and versions."""

import functools
from collections.abc import Collection, Iterable

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from bisect_env.resolve import markers
from bisect_env.settings.layers import package_name

_parsed = functools.lru_cache(maxsize=4096)(Requirement)


def exact_version(text: str) -> str | None:
    exact = (each.version for each in _parsed(text).specifier if each.operator in ("==", "==="))
    return next(filter(is_version, exact), None)


def is_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True


def on_python(requirements: Iterable[str], python: str) -> tuple[str, ...]:
    """Keeps the requirements that hold on this Python, and drops their markers. Raises ValueError."""
    found = []
    for text in requirements:
        wanted = Requirement(text)
        marker, wanted.marker = wanted.marker, None
        if marker is None or Version(python).minor in markers.holds_on(str(marker)):
            found.append(str(wanted) if marker else text)
    return tuple(found)


def names(requirements: Iterable[str]) -> set[str]:
    return set(map(package_name, requirements))


def pins(requirements: Iterable[str]) -> dict[str, str]:
    """The version of each package that is pinned exactly."""
    return {package_name(text): version for text in requirements if (version := exact_version(text))}


def pin(name: str, version: object, extras: Iterable[str] = ()) -> str:
    return f"{with_extras(name, extras)}=={version}"


def with_extras(name: str, extras: Iterable[str]) -> str:
    listed = ",".join(sorted(extras))
    return f"{name}[{listed}]" if listed else name


def named(requirements: Iterable[str], name: str) -> list[Requirement]:
    return [_parsed(text) for text in requirements if package_name(text) == name]


def has_url(requirements: Iterable[str], name: str) -> bool:
    return any(each.url for each in named(requirements, name))


def without(requirements: Iterable[str], packages: Collection[str]) -> tuple[str, ...]:
    return tuple(text for text in requirements if package_name(text) not in packages)


def extras_of(requirements: Iterable[str], name: str) -> set[str]:
    return {canonicalize_name(extra) for each in named(requirements, name) for extra in each.extras}


def accept(requirements: Iterable[str], name: str, version: Version | str) -> bool:
    return all(each.specifier.contains(version, prereleases=True) for each in named(requirements, name))


def public(version: Version | str) -> Version:
    """Drops the local tag, such as +cu121."""
    return Version(Version(str(version)).public)


def series(version: Version | str) -> str:
    """Keeps only the major and minor number."""
    parsed = Version(str(version))
    return f"{parsed.major}.{parsed.minor}"


def upstream(version: Version | str) -> str:
    """Drops the fourth number that a vendor adds, or the date of a nightly."""
    return ".".join(map(str, Version(str(version)).release[:3]))
