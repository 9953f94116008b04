"""What stays the same along an axis that is not a package: the framework's release, and the date of all the rest."""

from collections.abc import Mapping
from dataclasses import replace
from enum import IntEnum

from packaging.version import Version

from bisect_env.resolve import releases, requirements
from bisect_env.resolve.builds import PLAIN, compatibility
from bisect_env.resolve.plan.cells import CellMaker
from bisect_env.resolve.plan.draft import Draft, Drafts
from bisect_env.settings.catalog import Catalog


def with_anchors(catalog: Catalog, draft: Draft) -> Draft:
    """With no package on an axis, the pinned packages date the rest.

    Where a framework or a stack's own package is required, only those count.
    """
    if draft.anchors:
        return draft
    stack_modules = [module for stack in catalog.stacks.values() for module in stack.imports]
    main = {name for module in stack_modules for name in catalog.providers(module)}
    main |= set(catalog.frameworks_among(draft.names).values())
    pinned = requirements.pins(draft.requirements).keys()
    return replace(draft, anchors=tuple(sorted(pinned & main if draft.names & main else pinned)))


class _Match(IntEnum):
    """How well a release suits a cell."""

    NONE = 0
    OUT_OF_REACH = 1
    """Its build is on a vendor's index, which may not be used."""
    AVAILABLE = 2


class FrameworkHolder:
    def __init__(self, catalog: Catalog, cells: CellMaker, vendors_allowed: bool) -> None:
        self._catalog = catalog
        self._cells = cells
        self._vendors_allowed = vendors_allowed

    def hold(self, drafts: Drafts, package: str, bad: str | None, *, bounded: bool, may_follow: bool) -> Drafts:
        """Pins `package` at the newest release that fits the most cells. Unless the axis is `bounded`, two are enough.

        A release that fits the value called `bad` goes before all others, since the fault was seen there.
        With `may_follow`, each cell gets its own release where no single one does as well.
        """
        enough = len(drafts) if bounded or may_follow else min(2, len(drafts))
        matches: dict[Version, dict[str, _Match]] = {}
        for version in self._candidates(next(iter(drafts.values())), package):
            matches[version] = {value: self._match(draft.pinning(package, version)) for value, draft in drafts.items()}
            if _count(matches[version], _Match.AVAILABLE) >= enough:
                break
        if not matches:
            return drafts

        def coverage(version: Version) -> tuple[bool, int, int]:
            available = _count(matches[version], _Match.AVAILABLE)
            fits_bad = bad is None or matches[version][bad] == _Match.AVAILABLE
            return fits_bad, min(available, enough), available + _count(matches[version], _Match.OUT_OF_REACH)

        def best_for(value: str) -> Version:
            return max(matches, key=lambda version: matches[version][value])

        best = max(matches, key=coverage)
        if not may_follow or all(matches[best][value] == matches[best_for(value)][value] for value in drafts):
            return {value: draft.pinning(package, best) for value, draft in drafts.items()}
        following = {}
        for value, draft in drafts.items():
            own = best_for(value)
            has_build = matches[own][value] != _Match.NONE
            following[value] = draft.pinning(package, own) if has_build else self._without_build(draft, package)
        return following

    def _candidates(self, draft: Draft, package: str) -> list[Version]:
        """Prefers the releases that were out by the draft's cutoff, newest first.

        The later ones follow, oldest first.
        """
        candidates = self._cells.candidates(draft, package)
        cutoffs = self._cells.fit(replace(draft, libraries={})).cutoffs.values()
        earlier = releases.as_of(candidates, max(filter(None, cutoffs), default=None))
        return [*reversed(earlier), *(version for version in candidates if version not in earlier)]

    def _match(self, draft: Draft) -> _Match:
        fit = self._cells.fit(draft)
        if fit.excluded:
            return _Match.NONE
        needs_vendor = any(each.build.from_vendor and each.build.device != "cpu" for each in fit.choices)
        return _Match.OUT_OF_REACH if needs_vendor and not self._vendors_allowed else _Match.AVAILABLE

    def _without_build(self, draft: Draft, package: str) -> Draft:
        """Excludes a cell whose CUDA or ROCm no release fits."""
        assert draft.gpu
        kind = draft.gpu.kind
        version = draft.libraries[kind].strip("=.*")
        if obstacle := compatibility.obstacle(self._catalog, draft.gpu, PLAIN, {kind: version}):
            return replace(draft, excluded=f"such a build {obstacle}")
        library = compatibility.LIBRARY_NAMES[kind]
        return replace(draft, excluded=f"no release of {package} that fits is built for {library} {version}")


def _count(matches: Mapping[str, _Match], wanted: _Match) -> int:
    return list(matches.values()).count(wanted)
