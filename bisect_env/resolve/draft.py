"""A cell in the making, which each axis changes in turn."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from bisect_env.model.environment import Gpu
from bisect_env.resolve import requirements
from bisect_env.resolve.requirements import package_name


@dataclass(frozen=True)
class Draft:
    requirements: tuple[str, ...]
    pythons: tuple[str, ...]
    """Those that are allowed, oldest first."""
    gpu: Gpu | None = None
    varied: tuple[str, ...] = ()
    anchors: tuple[str, ...] = ()
    """Pinned packages, the latest of whose days dates all others."""
    earliest: str | None = None
    latest: str | None = None
    """Bounds on that day, as UTC times."""
    libraries: Mapping[str, str] = field(default_factory=dict)
    image: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    excluded: str | None = None

    @property
    def names(self) -> set[str]:
        return set(map(package_name, self.requirements))

    def pinning(self, name: str, version: object, extras: Iterable[str] = ()) -> "Draft":
        pin = requirements.pin(name, version, {*extras, *requirements.extras_of(self.requirements, name)})
        rest = requirements.without(self.requirements, [name])
        return replace(self, requirements=(pin, *rest), anchors=tuple(sorted({*self.anchors, name})))
