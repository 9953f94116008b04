"""The environments that a pin is held against."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from packaging.version import Version

from bisect_env.pinning.ranges import parse, public
from bisect_env.pinning.timelines import Timeline


@dataclass(frozen=True)
class Tried:
    """An environment in which the probe ran."""

    versions: Mapping[str, str]
    """Its packages, Python and GPU libraries, as far as they are known."""
    fault: str | None = None
    """What went wrong there. None: it showed the behaviour that the pin is to keep."""
    is_sure: bool = True
    """False where it had too few runs to rule out a flaky fault."""
    on_axis: bool = False
    key: str = ""
    """That of its lock."""

    def release(self, name: str) -> Version | None:
        return public(version) if (version := parse(self.versions.get(name))) else None

    def differences(self, other: "Tried") -> set[str]:
        return {
            name for name in {*self.versions, *other.versions} if self.versions.get(name) != other.versions.get(name)
        }


def recorded(timeline: Timeline) -> Iterator[Tried]:
    """What a finding alone says of them. It has no locks, so a bad version is left to the boundaries to explain."""
    names = {timeline.axis, *(timeline.axis_change(each).name for each in timeline.boundaries)}
    for verdict in timeline.verdicts:
        versions = dict.fromkeys(names, verdict.value)
        if timeline.is_good(verdict.value):
            yield Tried(versions, is_sure=verdict.runs >= timeline.runs_to_clear)
        elif verdict.status == "untestable" and verdict.runs and timeline.is_versioned:
            yield Tried(versions, verdict.detail or "it could not be tested")
    for boundary in timeline.boundaries:
        for side in ("before", "after"):
            if timeline.is_good(value := getattr(boundary, side)):
                for changes in (boundary.changes, boundary.culprits):
                    named = {each.name: version for each in changes if (version := getattr(each, side))}
                    yield Tried(dict.fromkeys(names, value) | named)
