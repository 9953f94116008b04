"""A finding's versions in order along each axis."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bisect_env.model.axis import VERSIONED, AxisKind
from bisect_env.model.finding import Boundary, Change, Finding, Verdict
from bisect_env.model.pinning import is_package_name

RAN = ("good", "bad", "tested")


@dataclass(frozen=True)
class Timeline:
    """One axis, oldest first, with the others `held` at one value each."""

    axis: str
    kind: AxisKind
    held: Mapping[str, str]
    verdicts: Sequence[Verdict]
    boundaries: Sequence[Boundary]
    keeps_newer: bool = False
    """Where nothing says which side is right, the newest behaviour counts as good, and not the oldest."""

    @cached_property
    def position(self) -> dict[str, int]:
        return {verdict.value: at for at, verdict in enumerate(self.verdicts)}

    @cached_property
    def ran(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status in RAN]

    @cached_property
    def unlabelled_change(self) -> Verdict | None:
        """The version whose behaviour is kept, if there is a boundary where nothing says which side is right."""
        changed = [each for each in self.boundaries if each.direction == "changed"]
        sides = [each.after for each in reversed(changed)] if self.keeps_newer else [each.before for each in changed]
        return next((each for each in map(self.verdict, sides) if each.status != "bad"), None)

    @cached_property
    def runs_to_clear(self) -> int:
        """One clean run says little of a flaky fault, so a version needs as many as the good side of its boundary."""
        sides = (value for each in self.boundaries if each.flaky for value in (each.before, each.after))
        return min((self.verdict(value).runs for value in sides if self.is_good(value)), default=0)

    @property
    def is_versioned(self) -> bool:
        return self.kind in VERSIONED and is_package_name(self.axis)

    @property
    def is_flaky(self) -> bool:
        return any(each.flaky for each in self.boundaries) or any(0 < each.hits < each.runs for each in self.ran)

    def stretches(self, *statuses: str) -> list[list[Verdict]]:
        """Runs of neighbours that have one of `statuses`, for the same reason."""
        groups = itertools.groupby(self.verdicts, lambda each: (each.status, each.detail))
        return [list(verdicts) for (status, _), verdicts in groups if status in statuses]

    def verdict(self, value: str) -> Verdict:
        return self.verdicts[self.position[value]]

    def is_good(self, value: str) -> bool:
        verdict = self.verdict(value)
        if kept := self.unlabelled_change:
            return verdict.status in ("good", "tested") and verdict.group == kept.group
        return verdict.status == "good"

    def axis_change(self, boundary: Boundary) -> Change:
        """The step of the axis itself. A GPU library that came as a wheel goes by the wheel's name."""
        ends = boundary.before, boundary.after
        wheels = (each for each in boundary.changes if self.kind == "library" and (each.before, each.after) == ends)
        return next(wheels, Change(self.axis, *ends))


def timelines_of(finding: Finding) -> list[Timeline]:
    found = []
    for (axis, held), group in itertools.groupby(finding.versions, lambda each: (each.axis, each.held)):
        verdicts = list(group)
        values = {verdict.value for verdict in verdicts}
        own = [each for each in finding.boundaries if (each.axis, each.held) == (axis, held)]
        inside = [each for each in own if {each.before, each.after} <= values]
        found.append(Timeline(axis, finding.kind_of(axis), held, verdicts, inside))
    return found


def followers(boundary: Boundary) -> set[str]:
    """The culprits that could not be separated from another, which requires them."""
    return {name for group in boundary.coupled for name in group[1:]}
