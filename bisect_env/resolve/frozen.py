"""Two freeze or lock files, as an axis of two cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from bisect_env.errors import UsageError
from bisect_env.model.environment import Axis, Cell, Gpu, Installation, PythonOption, Request, Target
from bisect_env.resolve import axes, freeze, requirements, wheels
from bisect_env.resolve.requirements import package_name
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply import pythons
from bisect_env.supply.index import Index

NAME = "environment"


@dataclass(frozen=True)
class FilePlanner:
    settings: Settings
    catalog: Catalog
    index: Index
    target: Target
    oldest_python: str
    gpu: Gpu | None
    inherited: Installation | None
    names: tuple[str, ...] = (NAME,)

    def axis(self, name: str, held: Mapping[str, str] | None = None) -> Axis:
        labels = [
            label for label in (self.settings.good, self.settings.bad) if label and freeze.is_environment_file(label)
        ]
        if len(labels) < 2:
            raise UsageError("--good and --bad must both be files, or both versions")
        good, bad = (freeze.read(Path(label)) for label in labels)
        if (set(good.requirements), good.python) == (set(bad.requirements), bad.python):
            raise UsageError(f"{labels[0]} and {labels[1]} name the same versions")
        wanted = [self._wanted(side) for side in (good, bad)]
        differing = set(wanted[0]) ^ set(wanted[1])
        replaced = sorted(set(map(package_name, filter(self._yields, good.requirements + bad.requirements))))
        notes = [*good.notes, *bad.notes, *(f"{each} is taken from --with, and not as listed." for each in replaced)]
        notes += [
            f"{label} is for Python {side.python}, which these settings or this probe rule out."
            for label, side in zip(labels, (good, bad), strict=True)
            if not self._stated(side)
        ]
        cells = [
            Cell(name, value, Request(own, self._pythons(side, differing), gpu=self.gpu, as_found=True))
            for value, side, own in zip(_short_names(labels), (good, bad), wanted, strict=True)
        ]
        return Axis(name, tuple(cells), good=0, bad=1, is_package=False, notes=tuple(notes))

    def _wanted(self, side: freeze.Frozen) -> tuple[str, ...]:
        """The file's pins stand wherever they meet what `--with` and the probe's header ask for."""
        kept = [text for text in side.requirements if not self._yields(text)]
        listed = set(map(package_name, kept))
        own = (text for text in self.settings.with_ if package_name(text) not in listed or Requirement(text).extras)
        return tuple(dict.fromkeys((*kept, *own)))

    def _yields(self, listed: str) -> bool:
        version = requirements.exact_version(listed)
        asked = [each for each in requirements.named(self.settings.with_, package_name(listed)) if not each.marker]
        if version is None:
            return any(each.url or requirements.exact_version(str(each)) for each in asked)
        return any(each.url or not each.specifier.contains(version, prereleases=True) for each in asked)

    def _allowed(self) -> list[str]:
        if self.inherited:
            return [self.inherited.python]
        return axes.allowed_pythons(self.catalog, self.settings, self.oldest_python)

    def _stated(self, side: freeze.Frozen) -> list[str]:
        return [python for python in self._allowed() if axes.has_release_in(python, side.python or "")]

    def _pythons(self, side: freeze.Frozen, differing: set[str]) -> tuple[PythonOption, ...]:
        """First those that have wheels for both sides, so that Python is no difference unless it has to be."""
        allowed = self._stated(side) or self._allowed()
        if len(allowed) == 1:
            return (PythonOption(allowed[0]),)
        pins = [pin for text in differing for pin in requirements.pins([text]).items()]
        releases = [self.index.releases(name).get(Version(version), []) for name, version in pins]

        def preference(python: str) -> tuple[int, int]:
            fitting = sum(bool(wheels.usable(files, python, self.target)) for files in releases)
            return -fitting, abs(Version(python).minor - Version(pythons.RUNNING).minor)

        return tuple(map(PythonOption, sorted(allowed, key=preference)))


def _short_names(labels: list[str]) -> list[str]:
    """As much of each path's end as tells them apart."""
    parts = [Path(label).parts for label in labels]
    depth = next(size for size in range(1, 1 + max(map(len, parts))) if parts[0][-size:] != parts[1][-size:])
    return [str(Path(*each[-depth:])) for each in parts]
