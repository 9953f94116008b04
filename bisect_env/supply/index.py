"""Lists a package's files on the indexes and in `--find-links`. Pages are kept for `--offline`."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from bisect_env.host import files
from bisect_env.host.cache import Cache
from bisect_env.model import codec
from bisect_env.supply.sources import Sources, local_path, redact
from bisect_env.supply.web import Web

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_NAME_LIST_LIMIT = 1 << 20


@dataclass(frozen=True)
class File:
    filename: str
    version: str
    uploaded: str | None = None
    """UTC, to the second."""
    requires_python: str | None = None
    yanked: bool = False
    sha256: str | None = None

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")


Releases = dict[Version, list[File]]


def name_and_version(filename: str) -> tuple[str, str] | None:
    try:
        parsed = parse_wheel_filename(filename) if filename.endswith(".whl") else parse_sdist_filename(filename)
    except ValueError:
        return None
    return parsed[0], str(parsed[1])


class Index:
    def __init__(self, sources: Sources, cache: Cache) -> None:
        self.sources = sources
        self.web = Web(sources)
        self._pages = cache.downloads / "pages"
        self._listed: dict[tuple[str, str], tuple[File, ...]] = {}
        self._lock = threading.RLock()

    def releases(self, name: str) -> Releases:
        """Oldest first; empty for an unknown package. As in uv, the first index that has it supplies every version."""
        found = [file for location in self.sources.find_links for file in self._remembered(location, name, flat=True)]
        for index in self._indexes():
            listed = self._remembered(index, name, flat=False)
            found += listed
            if listed and not self.sources.merge_indexes:
                break
        return _by_version(found)

    def releases_on(self, location: str, name: str, *, flat: bool = False) -> Releases:
        return _by_version(self._remembered(location, name, flat=flat))

    def is_own(self, name: str, version: Version) -> bool:
        """It comes from `--find-links` or an extra index, so it may not be the public release of that number."""
        places = [(link, True) for link in self.sources.find_links] + [(url, False) for url in self._indexes()[:-1]]
        if version.local:  # a public index takes none
            return version in self.releases(name)
        return any(version in self.releases_on(place, name, flat=flat) for place, flat in places)

    def names(self) -> set[str]:
        """Package names that are cheap to learn, for suggestions: a public index's list is far too long to ask for."""
        filenames = [path.name for folder in self.sources.folders for path in folder.glob("*")]
        found = {parsed[0] for filename in filenames if (parsed := name_and_version(filename))}
        for index in filter(None, [self.sources.index, *self.sources.extra_indexes]):
            if folder := local_path(index):
                found |= {path.name for path in folder.iterdir()}
            elif not self.sources.offline:
                found |= set(self.web.project_names(index, _NAME_LIST_LIMIT))
        return found

    def _indexes(self) -> list[str]:
        """An empty address stands for the default index."""
        return [] if self.sources.no_index else [*self.sources.extra_indexes, self.sources.index or ""]

    def _remembered(self, location: str, name: str, *, flat: bool) -> tuple[File, ...]:
        with self._lock:
            if (location, name) not in self._listed:
                self._listed[location, name] = self._list(location, name, flat)
            return self._listed[location, name]

    def _list(self, location: str, name: str, flat: bool) -> tuple[File, ...]:
        if location and (path := local_path(location)):
            return _local_files(path if flat else path / name, name)
        kept = self._pages / f"{name}-{codec.digest(redact(location))[:12]}.json"
        if self.sources.offline:
            try:
                return codec.loads(tuple[File, ...], kept.read_bytes())
            except (FileNotFoundError, ValueError):
                return ()
        listed = _files(self.web.links(location) if flat else self.web.project(location, name), name)
        if listed:
            files.write_atomically(kept, codec.dumps(listed))
        return listed


def _by_version(found: Sequence[File]) -> Releases:
    releases: Releases = {}
    for file in found:
        releases.setdefault(Version(file.version), []).append(file)
    return dict(sorted(releases.items()))


def _local_files(path: Path, name: str) -> tuple[File, ...]:
    page = path / "index.html" if path.is_dir() else path
    if page.is_file() and not any(path.glob("*.whl")):
        from pypi_simple import DistributionPackage, RepositoryPage

        return _files(map(DistributionPackage.from_link, RepositoryPage.from_html(page.read_bytes()).links), name)
    parsed = ((each.name, name_and_version(each.name)) for each in sorted(path.glob("*")))
    return tuple(File(filename, parts[1]) for filename, parts in parsed if parts and parts[0] == name)


def _files(packages: "Iterable[DistributionPackage]", name: str) -> tuple[File, ...]:
    return tuple(
        File(
            each.filename,
            parts[1],
            _utc(each.upload_time),
            each.requires_python,
            each.is_yanked,
            each.digests.get("sha256"),
        )
        for each in packages
        if (parts := name_and_version(each.filename)) and parts[0] == canonicalize_name(name)
    )


def _utc(moment: Any) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None
