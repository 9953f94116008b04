"""What one cell asks for, before the index is consulted. Each axis changes it in turn."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from bisect_env.model.environment import Gpu
from bisect_env.resolve import requirements


@dataclass(frozen=True)
class Draft:
    requirements: tuple[str, ...]
    pythons: tuple[str, ...]
    """Those that are allowed, oldest first."""
    gpu: Gpu | None = None
    varied: tuple[str, ...] = ()
    """Packages that are on an axis."""
    anchors: tuple[str, ...] = ()
    """Pinned packages that date the rest: the newest of them sets the cutoff for all dependencies."""
    earliest: str | None = None
    latest: str | None = None
    """Bounds on that cutoff, from a date axis."""
    libraries: Mapping[str, str] = field(default_factory=dict)
    """Version specifiers for `cuda`, `cudnn` and `rocm`."""
    image: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    excluded: str | None = None

    @property
    def names(self) -> set[str]:
        return requirements.names(self.requirements)

    def pinning(self, name: str, version: object, extras: Iterable[str] = ()) -> "Draft":
        """Pins `name` in place of any other requirement of it, and makes it an anchor, whose day dates the rest."""
        pin = requirements.pin(name, version, {*extras, *requirements.extras_of(self.requirements, name)})
        rest = requirements.without(self.requirements, [name])
        return replace(self, requirements=(pin, *rest), anchors=tuple(sorted({*self.anchors, name})))


Drafts = Mapping[str, Draft]
"""By value of the axis, oldest first."""
