"""Finds a build on its vendor's own index."""

import threading
from dataclasses import dataclass

from packaging.version import Version

from bisect_env.errors import InfrastructureError, NoSolution, Untestable
from bisect_env.model.environment import Target
from bisect_env.resolve import wheels
from bisect_env.resolve.builds import Choice
from bisect_env.resolve.requirements import public
from bisect_env.settings.catalog import Catalog
from bisect_env.supply.index import Index, Releases


@dataclass(frozen=True)
class Offer:
    """The package that a vendor builds, and the pages that list it and its dependencies."""

    name: str
    version: Version
    pages: tuple[str, ...]


class Vendors:
    def __init__(self, catalog: Catalog, index: Index) -> None:
        self._catalog = catalog
        self._index = index
        self._failures: dict[str, str] = {}
        self._lock = threading.Lock()

    def expected(self, choice: Choice, others: set[str]) -> Offer:
        """By the facts alone. `others` are the environment's other packages."""
        build = choice.build
        name, version = choice.installed
        name = build.binary or name
        companions = [each for each in self._catalog.frameworks[choice.framework].built_with if each in others]
        pages = (_page(choice, each) for each in (name, *build.also, *companions))
        return Offer(
            name, Version(f"{public(version)}+{build.tag}") if build.tag else version, tuple(dict.fromkeys(pages))
        )

    def confirmed(self, choice: Choice, python: str, target: Target) -> Offer:
        sources, built_with = self._index.sources, self._catalog.frameworks[choice.framework].built_with
        offer, place = self.expected(choice, set()), _place(choice)
        if sources.offline or not sources.vendor_indexes:
            why = "this run is offline" if sources.offline else "BISECT_ENV_NO_VENDOR_INDEXES is set"
            raise Untestable(f"{offer.name} {offer.version} is only at {place}, and {why}")
        releases = self._releases(choice, offer.name)
        if not releases:  # a proxy that bars the vendor answers as a missing page does, so this is not remembered
            raise Untestable(f"{place} lists no {offer.name}")
        # A separate binary is not made for every release of its framework.
        fitting = [
            version
            for version, files in releases.items()
            if version == offer.version or (choice.build.binary and not version.local and version < offer.version)
            if wheels.usable(files, python, target)
        ]
        if not fitting:
            raise NoSolution(f"{place} has no {offer.name} {offer.version} for Python {python}")
        present = [name for name in (offer.name, *choice.build.also, *built_with) if self._releases(choice, name)]
        return Offer(offer.name, max(fitting), tuple(dict.fromkeys(_page(choice, name) for name in present)))

    def _releases(self, choice: Choice, name: str) -> Releases:
        """A vendor that cannot be reached is not waited for again."""
        place = _place(choice)
        with self._lock:
            if place not in self._failures:
                try:
                    return self._index.releases_on(place, name, flat=not choice.build.index)
                except InfrastructureError as failure:
                    self._failures[place] = str(failure)
        hint = "Check the network, or set BISECT_ENV_NO_VENDOR_INDEXES=1 to keep to the configured indexes."
        raise InfrastructureError(self._failures[place], hint)


def _place(choice: Choice) -> str:
    build = choice.build
    return (build.index or build.find_links or "").format(local=build.tag, rocm=build.rocm)


def _page(choice: Choice, name: str) -> str:
    """uv gets the pages of single packages: as an index, the vendor's would also supply stale copies of others."""
    return f"{_place(choice).rstrip('/')}/{name}/" if choice.build.index else _place(choice)
