"""Two freeze or lock files, as an axis of two cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet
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
        differing = set(good.requirements) ^ set(bad.requirements)
        cells = [
            Cell(name, value, Request(self._wanted(side), self._pythons(side, differing), gpu=self.gpu, as_found=True))
            for value, side in zip(_short_names(labels), (good, bad), strict=True)
        ]
        return Axis(name, tuple(cells), good=0, bad=1, is_package=False, notes=(*good.notes, *bad.notes))

    def _wanted(self, side: freeze.Frozen) -> tuple[str, ...]:
        listed = {package_name(text) for text in side.requirements}
        # A bare name in --with asks only that the package be there.
        own = [text for text in self.settings.with_ if text != package_name(text) or text not in listed]
        replaced = set(map(package_name, own))
        return (*(text for text in side.requirements if package_name(text) not in replaced), *own)

    def _pythons(self, side: freeze.Frozen, differing: set[str]) -> tuple[PythonOption, ...]:
        """First those that have wheels for both sides, so that Python is no difference unless it has to be."""
        if self.inherited:
            return (PythonOption(self.inherited.python),)
        allowed = axes.allowed_pythons(self.catalog, self.settings, self.oldest_python)
        stated = SpecifierSet("" if self.settings.python else side.python or "")
        allowed = [python for python in allowed if any(f"{python}.{patch}" in stated for patch in (0, 99))] or allowed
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
