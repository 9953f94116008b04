"""The packages that only the driver's disk has, and the sources that are left for a node."""

from collections.abc import Iterator
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urljoin

from bisect_env.backends.cluster.cargo import Packer, Parcel
from bisect_env.model.environment import Lock, Package
from bisect_env.supply.pages import name_and_version
from bisect_env.supply.sources import Sources, local_path


def remote(sources: Sources) -> Sources:
    """Proxies are left to each node: the driver's may be its own loopback."""
    extra = [index for index in sources.extra_indexes if not local_path(index)]
    index, no_index = sources.index, sources.no_index
    if index and local_path(index):
        index, no_index = (extra.pop(), no_index) if extra else (None, True)
    links = tuple(link for link in sources.find_links if not local_path(link))
    return replace(
        sources,
        index=index,
        extra_indexes=tuple(extra),
        find_links=links,
        no_index=no_index,
        ca_bundle=None,
        proxies=(),
    )


def for_lock(lock: Lock, sources: Sources, packer: Packer) -> dict[Parcel, Path]:
    """A build from source may need any tool that is there, but a wheel needs only itself."""
    places = [*sources.folders, *filter(None, map(local_path, lock.vendor.find_links))]
    indexes = [path for index in (sources.index or "", *sources.extra_indexes) if index and (path := local_path(index))]
    listed = [path for place in places for path in _listed(place)]
    found = {}
    for package in lock.packages:
        own = [path for index in indexes for path in _listed(index / package.name)]
        for path in _candidates(package, [*listed, *own]):
            parcel = packer.parcel(path, named=True)
            if package.url or {f"sha256:{parcel.sha256}", path.name} & set(package.hashes):
                found[parcel] = path
    if any(package.from_source for package in lock.packages):
        everything = [*listed, *(path for index in indexes for each in index.glob("*") for path in _listed(each))]
        locked = {package.name for package in lock.packages if package.from_source}
        tools = (path for path in everything if (parsed := name_and_version(path.name)) and parsed[0] not in locked)
        found |= {packer.parcel(path, named=True): path for path in tools}
    return found


def _candidates(package: Package, listed: list[Path]) -> list[Path]:
    if package.url:
        return [path] if (path := local_path(package.url)) else []
    return [path for path in listed if name_and_version(path.name) == (package.name, package.version)]


def _listed(place: Path) -> Iterator[Path]:
    """The files of a folder, and those on this disk that a page links to."""
    yield from (path for path in sorted(place.glob("*")) if path.is_file())
    page = place / "index.html" if place.is_dir() else place
    if page.is_file():
        links = _Links()
        links.feed(page.read_text(errors="replace"))
        paths = (local_path(urljoin(page.as_uri(), link)) for link in links.found)
        yield from (path for path in paths if path and path.is_file())


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found += [value for name, value in attrs if (tag, name) == ("a", "href") and value]
