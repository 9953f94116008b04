"""Picks the release of the framework that an axis of something else is searched under."""

from collections.abc import Mapping
from dataclasses import replace

from packaging.version import Version

from bisect_env.resolve import hardware, releases, requirements
from bisect_env.resolve.builds import PLAIN
from bisect_env.resolve.cells import Fit, Layout
from bisect_env.resolve.draft import Draft
from bisect_env.settings.catalog import Catalog

Drafts = Mapping[str, Draft]


class Holder:
    def __init__(self, catalog: Catalog, layout: Layout, vendors_allowed: bool) -> None:
        self._catalog = catalog
        self._layout = layout
        self._vendors_allowed = vendors_allowed

    def anchored(self, draft: Draft) -> Draft:
        """With no package on the axis, the pinned ones date the rest; of them, those that a stack is about."""
        pins = requirements.pins(draft.requirements).keys()
        about = {
            name
            for stack in self._catalog.stacks.values()
            for module in stack.imports
            for name in self._catalog.providers(module)
        }
        about |= set(self._catalog.frameworks_among(draft.names).values())
        anchors = pins & about if draft.names & about else pins
        return draft if draft.anchors else replace(draft, anchors=tuple(sorted(anchors)))

    def hold(self, drafts: Drafts, package: str, *, bounded: bool, may_follow: bool) -> Drafts:
        """The newest release that fits the most cells; on an axis that has no lower end, two are enough.

        With `may_follow`, where no release fits all the cells that some release does, each gets its own.
        """
        first = next(iter(drafts.values()))
        wanted = self._layout.wanted(first, package)
        day = max(filter(None, self._layout.fit(replace(first, libraries={})).cutoffs.values()), default=None)
        of_the_day = releases.as_of(wanted, day)[::-1]
        candidates = [*of_the_day, *(version for version in wanted if version not in of_the_day)]
        enough = len(drafts) if bounded or may_follow else min(2, len(drafts))
        fitting: dict[Version, dict[str, bool]] = {}
        for version in candidates:
            fitting[version] = self._fitting(drafts, package, version)
            if sum(fitting[version].values()) >= enough:
                break
        if not fitting:
            return drafts
        best = max(fitting, key=lambda each: (min(sum(fitting[each].values()), enough), len(fitting[each])))
        own = {value: _first_for(value, fitting) for value in drafts}
        holds = not may_follow or all(
            fitting[best].get(value) == fitting[own[value] or best].get(value) for value in drafts
        )
        if holds:
            return {value: draft.pinning(package, best) for value, draft in drafts.items()}
        return {
            value: draft.pinning(package, own[value]) if own[value] else self._unmet(draft, package)
            for value, draft in drafts.items()
        }

    def _unmet(self, draft: Draft, package: str) -> Draft:
        assert draft.gpu
        kind = draft.gpu.kind
        version = draft.libraries[kind].strip("=.*")
        obstacle = hardware.obstacle(self._catalog, draft.gpu, PLAIN, {kind: version})
        unbuilt = f"no release of {package} that fits is built for {hardware.NAMES[kind]} {version}"
        return replace(draft, excluded=f"such a build {obstacle}" if obstacle else unbuilt)

    def _fitting(self, drafts: Drafts, package: str, version: Version) -> dict[str, bool]:
        """The cells that it fits, each with whether its build can be had."""
        fits = {value: self._layout.fit(draft.pinning(package, version)) for value, draft in drafts.items()}
        return {value: self._is_in_reach(fit) for value, fit in fits.items() if not fit.excluded}

    def _is_in_reach(self, fit: Fit) -> bool:
        return self._vendors_allowed or not any(
            each.build.is_vendors and each.build.device != "cpu" for each in fit.choices
        )


def _first_for(value: str, fitting: Mapping[Version, Mapping[str, bool]]) -> Version | None:
    fit = [version for version, cells in fitting.items() if value in cells]
    return max(fit, key=lambda version: fitting[version][value], default=None)
