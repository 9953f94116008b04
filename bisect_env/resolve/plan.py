"""Lays out the axes that the settings name."""

import re
from collections.abc import Mapping, Sequence

from packaging.version import Version

from bisect_env.errors import UsageError
from bisect_env.model.environment import Axis, Gpu, Installation, Target
from bisect_env.resolve import axes, inherit, releases, remarks, requirements, spec
from bisect_env.resolve.cells import Fit, Layout
from bisect_env.resolve.draft import Draft
from bisect_env.resolve.hardware import NAMES
from bisect_env.resolve.holding import Holder
from bisect_env.settings import values
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply.index import Index

_SPECIAL = re.compile(r"(image|date|env:[^=]*?)\s*(?:=(.*))?", re.DOTALL)
_EXAMPLES = {"image": "image=REF,REF", "date": "date=2024-01-01..2024-09-01", "env": "env:NAME=a,b"}


class Planner:
    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        index: Index,
        target: Target,
        oldest_python: str,
        gpu: Gpu | None = None,
        inherited: Installation | None = None,
    ) -> None:
        self._settings, self._catalog, self._index, self._inherited = settings, catalog, index, inherited
        # Which of a host's like GPUs is used has no bearing on a lock.
        self._gpu = gpu and Gpu(gpu.kind, architecture=gpu.architecture, driver=gpu.driver)
        self._layout = Layout(catalog, index, target, inherit.versions(inherited), settings.deps == "dated")
        self._holder = Holder(catalog, self._layout, index.sources.vendor_indexes and not index.sources.offline)
        self._pythons = (
            (self._inherited_python(inherited),)
            if inherited
            else tuple(axes.allowed_pythons(catalog, settings, oldest_python))
        )
        kinds = [self._kind(text) for text in settings.axis]
        self.names = tuple(kind.name for kind in kinds)
        self._kinds = dict(zip(self.names, kinds, strict=True))
        self._check_together()

    def axis(self, name: str, held: Mapping[str, str] = {}) -> Axis:
        """`held` fixes other axes at one of their values. Those that it leaves out follow."""
        kind, draft = self._kinds[name], Draft(self._settings.with_, self._pythons, self._gpu)
        for other in (each for each in self._kinds.values() if each is not kind):
            draft = other.at(draft, other.find(held[other.name])) if other.name in held else other.following(draft)
        listed, good, bad, skipped = self._values(kind)
        is_package = isinstance(kind, axes.PackageKind)
        drafts = {value: kind.at(draft if is_package else self._holder.anchored(draft), value) for value in listed}
        drafts, packages = self._under_frameworks(kind, drafts, bounded=bool(good or bad))
        fits = {
            value: Fit(excluded="skipped") if value in skipped else self._layout.fit(each)
            for value, each in drafts.items()
        }
        if name == "cudnn":
            fits = self._of_their_cuda(kind, fits, {good, bad})
        drafts, laid_out = {value: drafts[value] for value in fits}, list(fits.values())
        notes = [note for package in packages for note in remarks.on_holding(name, package, drafts, laid_out)]
        notes += remarks.on_builds(self._catalog, self._gpu, laid_out)
        if name == "python" and draft.names and not any(each.anchors for each in drafts.values()):
            notes.append("Each Python gets the newest packages that fit it; --with NAME==VERSION holds one.")
        good_at, bad_at = (None if label is None else list(drafts).index(label) for label in (good, bad))
        return Axis(name, tuple(self._layout.cells(name, drafts, laid_out)), good_at, bad_at, is_package, tuple(notes))

    def _kind(self, text: str) -> axes.Kind:
        if special := _SPECIAL.fullmatch(text):
            name, listed = special.groups()
            if not listed or (name.startswith("env:") and not re.fullmatch(values.VARIABLE, name[4:])):
                raise UsageError(f"cannot read the axis '{text}'", f"Write {_EXAMPLES[name.partition(':')[0]]}.")
            if name == "date":
                return axes.DateKind(listed)
            return (
                axes.ImageKind(name, listed, values.image)
                if name == "image"
                else axes.VariableKind(name, listed, values.variable_value)
            )
        parsed = spec.parse(text)
        if parsed.name == "python":
            return axes.PythonKind(parsed, sorted(map(Version, self._catalog.pythons)))
        if parsed.name not in NAMES:
            return axes.PackageKind(parsed, self._index, self._catalog, self._settings.pre)
        device = "rocm" if parsed.name == "rocm" else "cuda"
        if self._gpu is None or self._gpu.kind != device:
            raise UsageError(
                f"the axis {parsed.name} needs a {NAMES[device]} GPU",
                f"Use --device {device}, or plan with `matrix --for-gpu`.",
            )
        return axes.LibraryKind(parsed, self._layout.builds.libraries.all_releases(parsed.name))

    def _check_together(self) -> None:
        if twice := [name for name in self.names if self.names.count(name) > 1]:
            raise UsageError(f"the axis {twice[0]} is given twice")
        if self._inherited and (fixed := {"python", "image"} & set(self.names)):
            raise UsageError(f"the axis {min(fixed)} does not go with --inherit, which fixes the Python")
        if "image" in self.names and (fixed := {"python", "cuda", "rocm"} & set(self.names)):
            raise UsageError(f"the axis {min(fixed)} does not go with image=, as each image has its own")

    def _inherited_python(self, inherited: Installation) -> str:
        if not axes.has_release_in(inherited.python, self._settings.python or ""):
            raise UsageError(f"--inherit names Python {inherited.python}, which is not '{self._settings.python}'")
        return inherited.python

    def _values(self, kind: axes.Kind) -> tuple[list[str], str | None, str | None, set[str]]:
        """With the good one, the bad one and the skipped ones. Those belong to the first axis."""
        if kind.name != self.names[0]:
            return kind.values(()), None, None, set()
        settings = self._settings
        good, bad = (None if label is None else kind.find(label) for label in (settings.good, settings.bad))
        listed = _between(kind.name, kind.values([label for label in (good, bad) if label]), good, bad)
        skipped = set(map(kind.find, settings.skip))
        if conflict := skipped & {good, bad}:
            raise UsageError(f"{kind.name} {conflict.pop()} is both skipped and labelled")
        return listed, good, bad, skipped

    def _under_frameworks(
        self, kind: axes.Kind, drafts: dict[str, Draft], bounded: bool
    ) -> tuple[dict[str, Draft], list[str]]:
        """With the packages that are held."""
        first = next(iter(drafts.values()))
        frameworks = list(self._catalog.frameworks_among(first.names).values())
        if isinstance(kind, axes.DateKind):
            self._check_dated(first)
        if isinstance(kind, axes.LibraryKind) and not frameworks:
            raise UsageError(
                f"the axis {kind.name} needs a framework to hold",
                "Name one, as with --stack torch or --with torch==2.4.1.",
            )
        if not isinstance(kind, axes.NumberedKind) and (first.anchors or not isinstance(kind, axes.VariableKind)):
            return drafts, []
        if isinstance(kind, axes.NumberedKind):
            bounded = (
                bounded or bool(kind.spec.listed) or any(each.operator not in ("<", "!=") for each in kind.spec.range)
            )
        packages = [package for package in frameworks if not self._layout.is_inherited(first, package)]
        if isinstance(kind, axes.LibraryKind):
            packages = [package for package in packages if self._catalog.uses_gpu([package])]
        for package in packages:
            if package not in requirements.pins(first.requirements):
                drafts = dict(
                    self._holder.hold(drafts, package, bounded=bounded, may_follow=kind.name in ("cuda", "rocm"))
                )
        return drafts, packages

    def _check_dated(self, draft: Draft) -> None:
        if not draft.requirements:
            raise UsageError("the axis date has no package to date", "Name one with --with.")
        found = (files for name in draft.names for files in self._index.releases(name).values())
        if not any(map(releases.uploaded, found)) and all(map(self._index.releases, draft.names)):
            raise UsageError("the axis date needs an index that gives upload times, and these sources give none")

    def _of_their_cuda(self, kind: axes.Kind, fits: dict[str, Fit], named: set[str | None]) -> dict[str, Fit]:
        """A range takes in only the cuDNN releases that were made for the held framework's CUDA."""
        builds = [choice.build for fit in fits.values() for choice in fit.choices if choice.build.cuda]
        if not builds or (isinstance(kind, axes.NumberedKind) and kind.spec.listed):
            return fits
        made = named | set(map(str, self._layout.builds.libraries.cudnn_releases(builds[0])))
        return {value: fit for value, fit in fits.items() if value in made}


def _between(name: str, listed: Sequence[str], good: str | None, bad: str | None) -> list[str]:
    """Labels are the ends. One alone looks for a regression, unless it leaves no room for one."""
    for label in (good, bad):
        if label is not None and label not in listed:
            raise UsageError(f"{name} {label} is not on the axis, which runs from {listed[0]} to {listed[-1]}")
    if good is not None and good == bad:
        raise UsageError(f"--good and --bad are both {good}")
    if good is not None and bad is not None:
        first, last = sorted((listed.index(good), listed.index(bad)))
        return list(listed[first : last + 1])
    if good is not None and good != listed[-1]:
        return list(listed[listed.index(good) :])
    if bad is not None and bad != listed[0]:
        return list(listed[: listed.index(bad) + 1])
    return list(listed)
