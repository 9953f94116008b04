"""Finishes drafts: gives each its Pythons and its day, or the reason why it is left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from packaging.version import Version

from bisect_env.errors import NoSolution
from bisect_env.model.environment import Cell, PythonOption, Request, System, Target
from bisect_env.resolve import inherit, releases, requirements, wheels
from bisect_env.resolve.builds import Builds, Choice, Needs
from bisect_env.resolve.draft import Draft
from bisect_env.settings.catalog import Catalog
from bisect_env.supply import pythons
from bisect_env.supply.index import Index, Releases
from bisect_env.supply.pages import File


@dataclass(frozen=True)
class Fit:
    """What the index allows a draft."""

    cutoffs: Mapping[str, str | None] = field(default_factory=dict)
    """By Python."""
    timely: tuple[str, ...] = ()
    """The Pythons of its day."""
    files: Mapping[str, Mapping[str, list[File]]] = field(default_factory=dict)
    """By anchor and Python."""
    choices: tuple[Choice, ...] = ()
    excluded: str | None = None


class Layout:
    def __init__(
        self, catalog: Catalog, index: Index, target: Target, installed: Mapping[str, str], dated: bool
    ) -> None:
        self.builds = Builds(catalog, index, target)
        self._catalog = catalog
        self._index = index
        self._target = target
        self._installed = installed
        self._dated = dated
        self._releases: dict[tuple[str, ...], Releases] = {}

    def cells(self, axis: str, drafts: Mapping[str, Draft], fits: Sequence[Fit]) -> list[Cell]:
        held = wheels.hold_python([fit.timely for fit in fits], pythons.RUNNING)
        return [
            self._cell(Cell(axis, value, env=draft.env), draft, fit, python)
            for (value, draft), fit, python in zip(drafts.items(), fits, held, strict=True)
        ]

    def fit(self, draft: Draft) -> Fit:
        if draft.excluded:
            return Fit(excluded=draft.excluded)
        try:
            fit = self._by_wheels(draft)
            return replace(fit, choices=self._choices(draft, fit.cutoffs[fit.timely[-1]]))
        except NoSolution as reason:
            return Fit(excluded=str(reason))

    def is_inherited(self, draft: Draft, name: str) -> bool:
        """It is taken from what lies below, so that the index has no say."""
        there = inherit.supplier(self._catalog, self._installed, name)
        is_met = there is not None and requirements.accept(draft.requirements, name, self._installed[there])
        return name not in draft.varied and (is_met or draft.image is not None)

    def wanted(self, draft: Draft, name: str) -> Releases:
        own = requirements.named(draft.requirements, name)
        key = (name, *map(str, own))
        if key not in self._releases:
            self._releases[key] = (
                {} if any(each.url or each.marker for each in own) else releases.wanted(self._index, name, key[1:])
            )
        return self._releases[key]

    def _by_wheels(self, draft: Draft) -> Fit:
        allowed, files = list(draft.pythons), {}
        for name in draft.anchors:
            if self.is_inherited(draft, name) or not (found := self._pinned_files(draft, name)):
                continue
            files[name] = releases.by_python(found, allowed, self._target)
            if not files[name]:
                span = allowed[0] if len(allowed) == 1 else f"{allowed[0]} to {allowed[-1]}"
                subject = "" if draft.anchors == draft.varied == (name,) else f"{name} {found[0].version} has "
                raise NoSolution(f"{subject}no wheel for Python {span} on Linux {self._target.machine}")
            allowed = list(files[name])
        cutoffs = {python: self._cutoff(draft, [each[python] for each in files.values()]) for python in allowed}
        timely = [
            each
            for each in allowed
            if all(releases.is_timely(self._catalog, each, found[each]) for found in files.values())
        ]
        if not files:
            timely = [each for each in allowed if releases.existed(self._catalog, each, cutoffs[each] or _now())]
        for name in sorted(draft.names - files.keys()):
            if fitting := self._pythons_of_another(draft, name, allowed):
                timely = [each for each in timely if each in fitting] or fitting[:1]
        return Fit(cutoffs, tuple(timely or allowed[:1]), files)

    def _pinned_files(self, draft: Draft, name: str) -> list[File]:
        """==2.4.1 also takes 2.4.1+cpu, but the release of that very number is the one that is meant."""
        version = requirements.pins(draft.requirements).get(name)
        if version is None or not (found := self.wanted(draft, name)):
            return []
        return self._index.releases(name).get(Version(version)) or found[max(found)]

    def _pythons_of_another(self, draft: Draft, name: str, allowed: Sequence[str]) -> list[str]:
        """Those that suit a package whose release is known before resolving: it is pinned, or the date is."""
        if self.is_inherited(draft, name):
            return []
        found = self._pinned_files(draft, name)
        if not found and draft.latest and draft.earliest == draft.latest and (wanted := self.wanted(draft, name)):
            if not (earlier := releases.as_of(wanted, draft.latest)):
                raise NoSolution(
                    f"{', '.join(map(str, requirements.named(draft.requirements, name)))} was not released yet"
                )
            found = wanted[earlier[-1]]
        return list(releases.by_python(found, allowed, self._target))

    def _cutoff(self, draft: Draft, anchors: Sequence[list[File]]) -> str | None:
        days = [day for files in anchors if self._dated and (day := releases.cutoff(files))]
        if draft.earliest and draft.latest:
            return min(max(*days, draft.earliest), draft.latest) if days else draft.latest
        return max(days, default=None)

    def _choices(self, draft: Draft, cutoff: str | None) -> tuple[Choice, ...]:
        """The builds that the frameworks among the requirements are likely to get."""
        found = []
        for package in self._catalog.frameworks_among(draft.names).values():
            needs = self.builds.needs_of(package, Needs(draft.gpu, draft.libraries), draft.requirements)
            there = inherit.supplier(self._catalog, self._installed, package)
            if self.is_inherited(draft, package):
                found += [self.builds.inherited(there, self._installed, needs)] if there else []
            elif pinned := requirements.pins(draft.requirements).get(package):
                found.append(self.builds.choices(package, Version(pinned), needs)[0])
            elif needs.gpu and (wanted := self.wanted(draft, package)):
                usable = self.builds.usable(package, wanted, needs)
                earlier = releases.as_of({version: wanted[version] for version in usable}, cutoff)
                version = earlier[-1] if earlier else min(usable, default=max(wanted))
                found.append(self.builds.choices(package, version, needs)[0])
        return tuple(found)

    def _cell(self, cell: Cell, draft: Draft, fit: Fit, held: str | None) -> Cell:
        if cell.axis in draft.varied:
            cell = replace(cell, yanked=releases.is_yanked(self._pinned_files(draft, cell.axis)))
        if held is None:
            return replace(cell, excluded=fit.excluded)
        order = sorted(
            fit.cutoffs, key=lambda each: (each not in fit.timely, abs(Version(each).minor - Version(held).minor))
        )
        request = Request(
            requirements=tuple(sorted(set(draft.requirements))),
            pythons=tuple(PythonOption(python, fit.cutoffs[python]) for python in order),
            from_source=tuple(name for name, files in fit.files.items() if not files[held][0].is_wheel),
            files=tuple(sorted(file.sha256 for files in fit.files.values() for file in files[held] if file.sha256)),
            system=System(image=draft.image, prebuilt=draft.image is not None),
            gpu=draft.gpu,
            libraries=draft.libraries,
            varied=tuple(sorted(draft.varied)),
            choose_builds=True,
        )
        vendors = [choice for choice in fit.choices if choice.build.is_vendors and draft.gpu]
        return replace(cell, request=request, planned={"python": held, **vendors[0].libraries} if vendors else {})


def _now() -> str:
    return datetime.now(UTC).isoformat()
