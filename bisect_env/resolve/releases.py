"""What the index says of a release: the Pythons that can install it, and when it was uploaded.

Times are UTC, in ISO 8601, and are compared as text.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from packaging.version import Version

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.model.environment import Target
from bisect_env.resolve import requirements, wheels
from bisect_env.settings.catalog import Catalog
from bisect_env.supply import pythons
from bisect_env.supply.index import Index, Releases
from bisect_env.supply.pages import File

GRACE = timedelta(days=2)
"""Packages that are released together reach the index over a day or two."""


def known(index: Index, catalog: Catalog, name: str) -> Releases:
    """Raises UsageError, with the nearest name, for a package that no source has."""
    if releases := index.releases(name):
        return releases
    where = "in --find-links or the cache (offline)" if index.sources.offline else "on the index or in --find-links"
    providers = [other for other in catalog.providers(name.replace("-", "_")) if other != name]
    if providers:  # it is the name of a module
        hint = did_you_mean(name, providers[:1])
    else:
        choices = {*catalog.package_names, *index.names(), "cuda", "cudnn", "rocm", "python"} - {name}
        hint = did_you_mean(name, choices, 0.5)
    raise UsageError(f"there is no package '{name}' {where}", hint)


def candidates(index: Index, name: str, wanted: Sequence[str]) -> Releases:
    """The releases that a resolver could pick for `name`: yanked ones and pre-releases only if no other fits."""
    inside = {each: files for each, files in index.releases(name).items() if requirements.accept(wanted, name, each)}
    regular = {each: files for each, files in inside.items() if not each.is_prerelease and not is_yanked(files)}
    return regular or inside


def constraints_against_local_builds(index: Index, pins: Mapping[str, str], solved: Mapping[str, str]) -> list[str]:
    """uv meets ==1.0 with 1.0+mine where it can. These constraints rule that out, where 1.0 itself exists."""
    found = []
    for name in sorted(pins.keys() & solved.keys()):
        meant = Version(pins[name])
        if Version(solved[name]) != meant and meant in (listed := index.releases(name)):
            found += [f"{name}!={each}" for each in listed if each.local and requirements.public(each) == meant]
    return found


def is_yanked(files: Sequence[File]) -> bool:
    return bool(files) and all(file.yanked for file in files)


def by_python(files: Sequence[File], allowed: Iterable[str], target: Target) -> dict[str, list[File]]:
    """The files that each Python would install. Source is used only where there is no wheel at all."""
    if any(file.is_wheel for file in files):
        found = {python: wheels.usable(files, python, target) for python in allowed}
    else:
        found = {python: [file for file in files if wheels.allows(file, python)] for python in allowed}
    return {python: usable for python, usable in found.items() if usable}


def is_contemporary(catalog: Catalog, python: str, files: Sequence[File]) -> bool:
    """Whether `python` was out when the files were uploaded.

    A pure wheel installs on any Python, but it was not written for later ones, nor were its dependencies.
    """
    first = min(files, key=lambda file: file.uploaded or "")
    if first.uploaded is None:
        return not wheels.fits_any_python(first) or Version(python) <= Version(pythons.RUNNING)
    return python_existed(catalog, python, first.uploaded)


def python_existed(catalog: Catalog, python: str, moment: str) -> bool:
    return python not in catalog.pythons or catalog.pythons[python].isoformat() <= moment


def uploaded(files: Iterable[File]) -> str | None:
    return min((file.uploaded for file in files if file.uploaded), default=None)


def cutoff(files: Iterable[File]) -> str | None:
    """The time after which uploads do not count as dependencies of this release."""
    first = uploaded(files)
    return first and shifted(first, GRACE)


def shifted(moment: str, by: timedelta) -> str:
    return (datetime.fromisoformat(moment) + by).strftime("%Y-%m-%dT%H:%M:%SZ")


def as_of(releases: Releases, moment: str | None) -> list[Version]:
    """Lists the releases that had been uploaded by `moment`. One with no upload time counts."""
    return [version for version, files in releases.items() if not moment or (uploaded(files) or "") <= moment]
