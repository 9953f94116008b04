"""A finding's versions, line by line."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bisect_env.model.finding import Boundary, Change, Finding, Verdict

RAN = ("good", "bad", "tested")
LIBRARIES = ("cuda", "cudnn", "rocm")
_UNVERSIONED_AXES = ("environment", "image", "date")


@dataclass(frozen=True)
class Line:
    """One axis, with the others held."""

    axis: str
    held: Mapping[str, str]
    verdicts: Sequence[Verdict]
    boundaries: Sequence[Boundary]

    @cached_property
    def place(self) -> dict[str, int]:
        return {verdict.value: at for at, verdict in enumerate(self.verdicts)}

    @cached_property
    def unjudged(self) -> Boundary | None:
        """The first change of which nothing says which side is right."""
        changed = (each for each in self.boundaries if each.direction == "changed")
        return next((each for each in changed if self.at(each.before).status != "bad"), None)

    @property
    def is_versioned(self) -> bool:
        return is_name(self.axis) and self.axis not in _UNVERSIONED_AXES

    @property
    def stretches(self) -> list[list[Verdict]]:
        """Neighbours of which the same is said."""
        return [list(some) for _, some in itertools.groupby(self.verdicts, lambda each: (each.status, each.detail))]

    def at(self, value: str) -> Verdict:
        return self.verdicts[self.place[value]]

    def is_good(self, verdict: Verdict) -> bool:
        """Where nothing says which side is right, the older behaviour counts as good."""
        if self.unjudged:
            return verdict.status in ("good", "tested") and verdict.group == self.at(self.unjudged.before).group
        return verdict.status == "good"

    def itself(self, boundary: Boundary) -> Change:
        """The step of the axis. A GPU library that came as a wheel goes by the wheel's name."""
        ends = boundary.before, boundary.after
        wheels = (each for each in boundary.changes if self.axis in LIBRARIES and (each.before, each.after) == ends)
        return next(wheels, Change(self.axis, *ends))


def lines_of(finding: Finding) -> list[Line]:
    found = []
    for (axis, held), some in itertools.groupby(finding.versions, lambda each: (each.axis, each.held)):
        verdicts = list(some)
        values = {verdict.value for verdict in verdicts}
        own = [each for each in finding.boundaries if (each.axis, each.held) == (axis, held)]
        found.append(Line(axis, held, verdicts, [each for each in own if {each.before, each.after} <= values]))
    return found


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", text))
