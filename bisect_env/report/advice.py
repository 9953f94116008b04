"""Which versions to ask for."""

from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from bisect_env.model.finding import Boundary, Change, Finding, Verdict


@dataclass(frozen=True)
class _Step:
    change: Change
    good_before: bool
    good_after: bool


def safe_ranges(finding: Finding) -> dict[str, list[str]]:
    """For each culprit, the requirements that each keep clear of the fault. Every bound is a version that was run."""
    steps: dict[str, list[_Step]] = {}
    for step in _steps(finding):
        steps.setdefault(step.change.name, []).append(step)
    yanked = {(verdict.axis, verdict.value) for verdict in finding.versions if verdict.yanked}
    return {name: list(_ranges(name, some, yanked)) for name, some in steps.items()}


def _steps(finding: Finding) -> Iterator[_Step]:
    """Where nothing says which side is right, the oldest behaviour counts as good."""
    known = {(verdict.axis, verdict.value): verdict for verdict in finding.versions}
    line = [
        each
        for each in finding.boundaries
        if (each.axis, each.held) == (finding.boundaries[0].axis, finding.boundaries[0].held)
    ]
    for boundary in line:
        oldest = known[line[0].axis, line[0].before]
        sides = [_is_good(known[boundary.axis, value], oldest) for value in (boundary.before, boundary.after)]
        for change in _pinned(boundary):
            if _is_version(change.before) and _is_version(change.after):
                yield _Step(change, sides[0], sides[1])


def _pinned(boundary: Boundary) -> list[Change]:
    """Coupled culprits follow the first of their group, and of those guilty only together one is enough."""
    followers = {name for group in boundary.coupled for name in group[1:]}
    culprits = [change for change in boundary.culprits if change.name not in followers]
    return culprits[: 1 if boundary.together else None] or [Change(boundary.axis, boundary.before, boundary.after)]


def _is_good(verdict: Verdict, oldest: Verdict) -> bool:
    return verdict.status == "good" or (verdict.status == "tested" and verdict.group == oldest.group)


def _is_version(text: str | None) -> bool:
    try:
        return bool(Version(text or ""))
    except InvalidVersion:
        return False


def _ranges(name: str, steps: list[_Step], yanked: set[tuple[str, str]]) -> Iterator[str]:
    def requirement(*bounds: tuple[str, str | None]) -> str:
        given = [(operator, version) for operator, version in bounds if version]
        if len(given) == 2 and given[0][1] == given[1][1]:
            given = [("==", given[0][1])]
        given += [("!=", version) for _, version in given if (name, version) in yanked]
        return name + ",".join(operator + version.partition("+")[0] for operator, version in given)

    floor: str | None = None
    for step in steps:
        before, after = str(step.change.before), str(step.change.after)
        if Version(before) > Version(after):  # the newer environment has the older release
            yield requirement((">=", before) if step.good_before else ("<=", after))
        elif step.good_before and not step.good_after:
            yield requirement((">=", floor), ("<=", before))
            floor = None
        elif step.good_after and not step.good_before:
            floor = after
    if floor:
        yield requirement((">=", floor))
