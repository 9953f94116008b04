"""Turns an axis into cells: each release with its request, or the reason why it is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.model.environment import Axis, Cell, PythonOption, Request, Target
from bisect_env.resolve import requirements, wheels
from bisect_env.resolve.spec import AxisSpec
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.layers import package_name
from bisect_env.settings.schema import Settings
from bisect_env.supply import pythons
from bisect_env.supply.index import File, Index, Releases

GRACE = timedelta(days=2)
"""Packages that are released together reach the index over a day or two."""


def known_releases(index: Index, catalog: Catalog, name: str) -> Releases:
    if releases := index.releases(name):
        return releases
    where = "in --find-links or the cache (offline)" if index.sources.offline else "on the index or in --find-links"
    providers = [other for other in catalog.providers(name.replace("-", "_")) if other != name]
    choices = providers[:1] or (catalog.package_names | index.names()) - {name}
    raise UsageError(f"there is no package '{name}' {where}", did_you_mean(name, choices, 0.0 if providers else 0.5))


def allowed_pythons(catalog: Catalog, settings: Settings, oldest: str) -> list[str]:
    """Oldest first. `oldest` is the first that parses the probe."""
    wanted = SpecifierSet(settings.python or f">={oldest}")
    known = sorted(catalog.pythons, key=Version)
    allowed = [python for python in known if any(f"{python}.{patch}" in wanted for patch in range(100))]
    if not allowed:
        raise UsageError(f"no known Python matches '{settings.python}'", f"Choose from {', '.join(known)}.")
    return allowed


@dataclass(frozen=True)
class PackageAxes:
    settings: Settings
    catalog: Catalog
    index: Index
    target: Target
    pythons: Sequence[str]

    def package_axis(self, spec: AxisSpec) -> Axis:
        settings = self.settings
        releases = known_releases(self.index, self.catalog, spec.name)
        known = list(releases)
        versions = spec.select(known, settings.pre, [label for label in (settings.good, settings.bad) if label])
        good, bad = (spec.find(label, known) if label else None for label in (settings.good, settings.bad))
        versions = _between(spec.name, versions, good, bad)
        skipped = {spec.find(text, known) for text in settings.skip}
        if conflict := skipped & {good, bad}:
            raise UsageError(f"{spec.name} {conflict.pop()} is both skipped and labelled")

        options = [{} if version in skipped else self._options(releases[version]) for version in versions]
        held = wheels.hold_python(list(map(self._of_its_day, options)), pythons.RUNNING)
        cells = [
            Cell(spec.name, str(version), excluded="skipped")
            if version in skipped
            else self._cell(spec, version, releases[version], fitting, python)
            for version, fitting, python in zip(versions, options, held, strict=True)
        ]
        good_at, bad_at = [None if label is None else versions.index(label) for label in (good, bad)]
        return Axis(spec.name, tuple(cells), good_at, bad_at)

    def _options(self, files: Sequence[File]) -> dict[str, list[File]]:
        """The files that each allowed Python would install. Source is used only where there is no wheel at all."""
        if any(file.is_wheel for file in files):
            found = {python: wheels.usable(files, python, self.target) for python in self.pythons}
        else:
            found = {python: [file for file in files if wheels.allows(file, python)] for python in self.pythons}
        return {python: usable for python, usable in found.items() if usable}

    def _of_its_day(self, options: dict[str, list[File]]) -> list[str]:
        """A pure wheel installs on any Python, but it was not written for later ones, nor were its dependencies."""

        def existed(python: str) -> bool:
            first = min(options[python], key=lambda file: file.uploaded or "")
            if first.uploaded is None:
                return not wheels.fits_any_python(first) or Version(python) <= Version(pythons.RUNNING)
            return self.catalog.pythons[python].isoformat() <= first.uploaded

        return [python for python in options if existed(python)] or list(options)[:1]

    def _cell(
        self, spec: AxisSpec, version: Version, files: list[File], options: dict[str, list[File]], held: str | None
    ) -> Cell:
        cell = Cell(spec.name, str(version), yanked=all(file.yanked for file in files))
        if held is None:
            allowed = self.pythons[0] if len(self.pythons) == 1 else f"{self.pythons[0]} to {self.pythons[-1]}"
            return replace(cell, excluded=f"no wheel for Python {allowed} on Linux {self.target.machine}")
        timely = self._of_its_day(options)
        order = sorted(options, key=lambda each: (each not in timely, abs(Version(each).minor - Version(held).minor)))
        own = [text for text in self.settings.with_ if package_name(text) == spec.name]
        extras = spec.extras.union(*(Requirement(text).extras for text in own))
        request = Request(
            requirements=(requirements.pin(spec.name, version, extras), *sorted(set(self.settings.with_) - set(own))),
            pythons=tuple(PythonOption(python, self._cutoff(options[python])) for python in order),
            from_source=() if options[held][0].is_wheel else (spec.name,),
            files=tuple(sorted(file.sha256 for file in options[held] if file.sha256)),
        )
        return replace(cell, request=request)

    def _cutoff(self, files: Sequence[File]) -> str | None:
        uploaded = [file.uploaded for file in files if file.uploaded]
        if self.settings.deps == "latest" or not uploaded:
            return None
        return (datetime.fromisoformat(min(uploaded)) + GRACE).strftime("%Y-%m-%dT%H:%M:%SZ")


def _between(name: str, versions: list[Version], good: Version | None, bad: Version | None) -> list[Version]:
    """Labels are the ends. One alone looks for a regression, unless it leaves no room for one."""
    for label in (good, bad):
        if label is not None and label not in versions:
            raise UsageError(f"{name} {label} is not on the axis, which runs from {versions[0]} to {versions[-1]}")
    if good is not None and good == bad:
        raise UsageError(f"--good and --bad are both {good}")
    if good is not None and bad is not None:
        return [version for version in versions if min(good, bad) <= version <= max(good, bad)]
    if good is not None and good != versions[-1]:
        return versions[versions.index(good) :]
    if bad is not None and bad != versions[0]:
        return versions[: versions.index(bad) + 1]
    return versions
