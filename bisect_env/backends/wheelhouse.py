"""Finds the package files that only this host's disk has, for an image or a cluster's node that needs them."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from bisect_env.model.environment import Lock, Package
from bisect_env.supply.pages import name_and_version
from bisect_env.supply.sources import Sources, local_path


def files_by_package(lock: Lock, sources: Sources) -> dict[Package, list[Path]]:
    """The local files of each package's release, for any Python and platform."""
    flat = [path for folder in sources.folders for path in _listed(folder)]
    found = {}
    for package in lock.packages:
        if package.url:
            named = local_path(package.url)
            found[package] = [named] if named else []
        else:
            indexed = [path for index in _indexes(sources) for path in _listed(index / package.name)]
            release = (package.name, package.version)
            found[package] = [path for path in (*flat, *indexed) if name_and_version(path.name) == release]
    return found


def build_tools(lock: Lock, sources: Sources) -> list[Path]:
    """If the lock builds a package from source, all other local packages: the build may need any of them."""
    built = {package.name for package in lock.packages if package.from_source}
    if not built:
        return []
    places = [*sources.folders, *(folder for index in _indexes(sources) for folder in index.glob("*"))]
    listed = (path for place in places for path in _listed(place))
    return [path for path in listed if (release := name_and_version(path.name)) and release[0] not in built]


def _indexes(sources: Sources) -> list[Path]:
    return [path for index in (sources.index, *sources.extra_indexes) if index and (path := local_path(index))]


def _listed(place: Path) -> Iterator[Path]:
    """The files in a folder, and those on this disk that its index.html links to. `place` may also be a page."""
    yield from filter(Path.is_file, sorted(place.glob("*")))
    page = place / "index.html" if place.is_dir() else place
    if page.is_file():
        from pypi_simple import RepositoryPage

        with warnings.catch_warnings(action="ignore"):
            links = RepositoryPage.from_html(page.read_text(errors="replace"), page.absolute().as_uri()).links
        yield from (path for link in links if (path := local_path(link.url)) and path.is_file())
