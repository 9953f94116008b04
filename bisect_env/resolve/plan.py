"""Lays out the axes that the settings name."""

from collections.abc import Mapping
from dataclasses import replace

from bisect_env.model.environment import Axis, Gpu, Installation, Target
from bisect_env.resolve import axes, spec
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply.index import Index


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
        self._specs = {each.name: each for each in map(spec.parse, settings.axis)}
        self._axes = axes.PackageAxes(
            settings, catalog, index, target, axes.allowed_pythons(catalog, settings, oldest_python)
        )
        self.names = tuple(self._specs)

    def axis(self, name: str, held: Mapping[str, str] = {}) -> Axis:
        settings = self._axes.settings
        others = [
            f"{other}=={held[other]}" if other in held else f"{other}{each.range}"
            for other, each in self._specs.items()
            if other != name
        ]
        settings = replace(settings, with_=(*settings.with_, *others))
        if name != self.names[0]:
            settings = replace(settings, good=None, bad=None, skip=())
        return replace(self._axes, settings=settings).package_axis(self._specs[name])
