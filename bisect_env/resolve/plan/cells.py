"""Turns drafts into cells: gives each its Pythons and its cutoff, or the reason why it is excluded."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from packaging.version import Version

from bisect_env.errors import NoSolution
from bisect_env.model.axis import Cell
from bisect_env.model.environment import PythonOption, Request, System, Target
from bisect_env.resolve import inherit, releases, requirements
from bisect_env.resolve.builds import BuildChooser, BuildNeeds, Choice
from bisect_env.resolve.plan.draft import Draft, Drafts
from bisect_env.settings.catalog import Catalog
from bisect_env.supply import pythons
from bisect_env.supply.index import Index, Releases
from bisect_env.supply.pages import File

FilesByPython = Mapping[str, list[File]]


@dataclass(frozen=True)
class Fit:
    """What the index and matrix.yaml allow a draft, or why they allow it nothing."""

    cutoffs: Mapping[str, str | None] = field(default_factory=dict)
    """Each Python that can install its anchors, with the cutoff there."""
    preferred: tuple[str, ...] = ()
    """Those of the Pythons that were out at the time, and that suit its other pins."""
    files: Mapping[str, FilesByPython] = field(default_factory=dict)
    """By anchor."""
    choices: tuple[Choice, ...] = ()
    """The builds that its frameworks are likely to get."""
    excluded: str | None = None


class CellMaker:
    def __init__(
        self,
        catalog: Catalog,
        index: Index,
        builds: BuildChooser,
        target: Target,
        installed: Mapping[str, str],
        *,
        dated: bool,
    ) -> None:
        self._catalog = catalog
        self._index = index
        self._builds = builds
        self._target = target
        self._installed = installed
        self._dated = dated
        self._candidates: dict[tuple[str, ...], Releases] = {}

    def cells(self, axis: str, drafts: Drafts, fits: Mapping[str, Fit]) -> tuple[Cell, ...]:
        """Makes a cell of each fit, keeping one Python for as long a stretch as the wheels allow."""
        chosen = _steady_pythons([fit.preferred for fit in fits.values()])
        return tuple(
            self._cell(axis, value, drafts[value], fits[value], python)
            for value, python in zip(fits, chosen, strict=True)
        )

    def fit(self, draft: Draft) -> Fit:
        if draft.excluded:
            return Fit(excluded=draft.excluded)
        try:
            allowed, files = self._anchor_files(draft)
            cutoffs = {python: self._cutoff(draft, [each[python] for each in files.values()]) for python in allowed}
            preferred = self._preferred_pythons(draft, cutoffs, files)
            return Fit(cutoffs, preferred, files, self._likely_builds(draft, cutoffs[preferred[-1]]))
        except NoSolution as reason:
            return Fit(excluded=str(reason))

    def is_inherited(self, draft: Draft, name: str) -> bool:
        """It comes from an installation or an image, and not from the index."""
        there = inherit.supplier(self._catalog, self._installed, name)
        is_met = there is not None and requirements.accept(draft.requirements, name, self._installed[there])
        return name not in draft.varied and (is_met or draft.image is not None)

    def candidates(self, draft: Draft, name: str) -> Releases:
        """The releases that `name` could get. None, where that takes a resolver to tell."""
        own = requirements.named(draft.requirements, name)
        if any(each.url or each.marker for each in own):
            return {}
        key = (name, *map(str, own))
        if key not in self._candidates:
            self._candidates[key] = releases.candidates(self._index, name, key[1:])
        return self._candidates[key]

    def _anchor_files(self, draft: Draft) -> tuple[list[str], dict[str, FilesByPython]]:
        """The Pythons that can install every anchor, and the anchors' files."""
        allowed = list(draft.pythons)
        files: dict[str, FilesByPython] = {}
        for name in draft.anchors:
            if self.is_inherited(draft, name) or not (found := self._pinned_files(draft, name)):
                continue
            files[name] = releases.by_python(found, allowed, self._target)
            if not files[name]:
                span = allowed[0] if len(allowed) == 1 else f"{allowed[0]} to {allowed[-1]}"
                subject = "" if draft.anchors == draft.varied == (name,) else f"{name} {found[0].version} has "
                raise NoSolution(f"{subject}no wheel for Python {span} on Linux {self._target.machine}")
            allowed = list(files[name])
        return allowed, files

    def _pinned_files(self, draft: Draft, name: str) -> list[File]:
        """==2.4.1 also takes 2.4.1+cpu, but the release of that very number is the one that is meant."""
        version = requirements.pins(draft.requirements).get(name)
        if version is None or not (found := self.candidates(draft, name)):
            return []
        return self._index.releases(name).get(Version(version)) or found[max(found)]

    def _cutoff(self, draft: Draft, anchors: Iterable[list[File]]) -> str | None:
        """Takes the cutoff of the newest anchor, and moves it into the range of a date axis."""
        cutoffs = [cutoff for files in anchors if self._dated and (cutoff := releases.cutoff(files))]
        if draft.earliest and draft.latest:
            return min(max(*cutoffs, draft.earliest), draft.latest) if cutoffs else draft.latest
        return max(cutoffs, default=None)

    def _preferred_pythons(
        self, draft: Draft, cutoffs: Mapping[str, str | None], anchors: Mapping[str, FilesByPython]
    ) -> tuple[str, ...]:
        def was_out(python: str) -> bool:
            if anchors:
                return all(releases.is_contemporary(self._catalog, python, each[python]) for each in anchors.values())
            return releases.python_existed(self._catalog, python, cutoffs[python] or datetime.now(UTC).isoformat())

        allowed = list(cutoffs)
        preferred = list(filter(was_out, allowed))
        for name in sorted(draft.names - anchors.keys()):
            if fitting := list(releases.by_python(self._foreseen_files(draft, name), allowed, self._target)):
                preferred = [python for python in preferred if python in fitting] or fitting[:1]
        return tuple(preferred or allowed[:1])

    def _foreseen_files(self, draft: Draft, name: str) -> list[File]:
        """Returns a package's files if its release is known before resolving, because it or the date is pinned."""
        if self.is_inherited(draft, name):
            return []
        if pinned := self._pinned_files(draft, name):
            return pinned
        if not (draft.latest and draft.earliest == draft.latest and (candidates := self.candidates(draft, name))):
            return []
        if not (earlier := releases.as_of(candidates, draft.latest)):
            wanted = ", ".join(map(str, requirements.named(draft.requirements, name)))
            raise NoSolution(f"{wanted} was not released yet")
        return candidates[earlier[-1]]

    def _likely_builds(self, draft: Draft, cutoff: str | None) -> tuple[Choice, ...]:
        found = []
        for package in self._catalog.frameworks_among(draft.names).values():
            needs = self._builds.needs_of(package, BuildNeeds(draft.gpu, draft.libraries), draft.requirements)
            if self.is_inherited(draft, package):
                if there := inherit.supplier(self._catalog, self._installed, package):
                    found.append(self._builds.inherited(there, self._installed, needs))
            elif pinned := requirements.pins(draft.requirements).get(package):
                found.append(self._builds.choices(package, Version(pinned), needs)[0])
            elif needs.gpu and (candidates := self.candidates(draft, package)):
                usable = self._builds.usable(package, candidates, needs)
                earlier = releases.as_of({version: candidates[version] for version in usable}, cutoff)
                version = earlier[-1] if earlier else min(usable, default=max(candidates))
                found.append(self._builds.choices(package, version, needs)[0])
        return tuple(found)

    def _cell(self, axis: str, value: str, draft: Draft, fit: Fit, python: str | None) -> Cell:
        is_yanked = axis in draft.varied and releases.is_yanked(self._pinned_files(draft, axis))
        cell = Cell(axis, value, excluded=fit.excluded, yanked=is_yanked, env=draft.env)
        if python is None:
            return cell
        in_order = sorted(fit.cutoffs, key=lambda each: (each not in fit.preferred, python_distance(each, python)))
        request = Request(
            requirements=tuple(sorted(set(draft.requirements))),
            pythons=tuple(PythonOption(each, fit.cutoffs[each]) for each in in_order),
            from_source=tuple(name for name, files in fit.files.items() if not files[python][0].is_wheel),
            files=tuple(sorted(file.sha256 for files in fit.files.values() for file in files[python] if file.sha256)),
            system=System(image=draft.image, prebuilt=draft.image is not None),
            gpu=draft.gpu,
            libraries=draft.libraries,
            varied=tuple(sorted(draft.varied)),
            choose_builds=True,
        )
        from_vendor = [choice for choice in fit.choices if choice.build.from_vendor and draft.gpu]
        planned = {"python": python, **from_vendor[0].libraries} if from_vendor else {}
        return replace(cell, request=request, planned=planned)


def python_distance(one: str, other: str) -> int:
    return abs(Version(one).minor - Version(other).minor)


def _steady_pythons(options: Sequence[Collection[str]]) -> list[str | None]:
    """One of its `options` for each cell, changing as seldom as can be; None for a cell that has none.

    From the newest cell back, it takes the Python that serves the longest run of cells. Ties go to the running one.
    """
    chosen: list[str | None] = [None] * len(options)
    waiting = [at for at in reversed(range(len(options))) if options[at]]
    while waiting:
        served = {
            python: next((count for count, at in enumerate(waiting) if python not in options[at]), len(waiting))
            for python in options[waiting[0]]
        }
        best = max(served, key=lambda python: (served[python], python == pythons.RUNNING, Version(python)))
        for at in waiting[: served[best]]:
            chosen[at] = best
        waiting = waiting[served[best] :]
    return chosen
