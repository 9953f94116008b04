"""Which versions to ask for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from bisect_env.model.finding import Boundary, Change, Finding, Verdict

Bound = tuple[str, str]


@dataclass(frozen=True)
class _Step:
    """A boundary between good and not good."""

    changes: Sequence[Change]
    """Together they cure it."""
    to_good: bool


def alternatives(finding: Finding) -> list[str]:
    """Each keeps clear of the fault by itself, and is bounded by versions that were run, yanked ones excepted.

    Of a grid, they speak for the line of the first boundary.
    """
    first = finding.boundaries[0]
    if first.axis.startswith("env:"):
        return []
    known = {each.value: each for each in finding.versions if (each.axis, each.held) == (first.axis, first.held)}
    line = [each for each in finding.boundaries if (each.axis, each.held) == (first.axis, first.held)]
    steps = list(_steps(line, known))
    yanked = {(first.axis, value) for value, verdict in known.items() if verdict.yanked}
    yanked |= {(each.name, version) for step in steps for each in step.changes for version in each.yanked}

    def requirement(name: str, *bounds: Bound) -> str:
        """Empty where the only release that it would allow is yanked."""
        if len(bounds) == 2 and bounds[0][1] == bounds[1][1]:
            return "" if (name, bounds[0][1]) in yanked else f"{name}=={bounds[0][1]}"
        kept = [(operator[0] if (name, version) in yanked else operator, version) for operator, version in bounds]
        return name + ",".join(operator + version.partition("+")[0] for operator, version in kept)

    names = {change.name for step in steps for change in step.changes}
    if len(names) == 1 and all(_rises(step.changes[0]) for step in steps):
        found = [requirement(min(names), *bounds) for bounds in _stretches(steps)]
    else:
        found = [
            " and ".join(requirement(each.name, _bound(each, step.to_good)) for each in step.changes) for step in steps
        ]
    return list(dict.fromkeys(filter(None, found)))


def _steps(line: Sequence[Boundary], known: Mapping[str, Verdict]) -> Iterator[_Step]:
    """Where nothing says which side is right, the oldest behaviour counts as good."""
    oldest = known[line[0].before]
    for boundary in line:
        # One that spans others lies under their fault, and they have the sides that matter.
        if any(other is not boundary and other.after in boundary.untestable for other in line):
            continue
        sides = [known[boundary.before], known[boundary.after]]
        was, is_now = (each.status == "good" or (each.status, each.group) == ("tested", oldest.group) for each in sides)
        changes = _cure(boundary)
        if was != is_now and all(_is_version(each.before) and _is_version(each.after) for each in changes):
            yield _Step(changes, is_now)


def _cure(boundary: Boundary) -> list[Change]:
    """Coupled culprits follow the first of their group."""
    followers = {name for group in boundary.coupled for name in group[1:]}
    enough = boundary.cures[0] if boundary.cures else [each.name for each in boundary.culprits]
    culprits = [each for each in boundary.culprits if each.name in enough and each.name not in followers]
    return culprits or [Change(boundary.axis, boundary.before, boundary.after)]


def _stretches(steps: Sequence[_Step]) -> Iterator[list[Bound]]:
    bounds: list[Bound] = []
    for step in steps:
        bounds.append(_bound(step.changes[0], step.to_good))
        if not step.to_good or step is steps[-1]:
            yield bounds
            bounds = []


def _bound(change: Change, to_good: bool) -> Bound:
    return ">=" if to_good == _rises(change) else "<=", str(change.after if to_good else change.before)


def _rises(change: Change) -> bool:
    """The newer environment may well have the older release."""
    return Version(str(change.before)) < Version(str(change.after))


def _is_version(text: str | None) -> bool:
    try:
        return bool(Version(text or ""))
    except InvalidVersion:
        return False
