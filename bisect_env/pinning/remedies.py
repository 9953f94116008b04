"""From the boundaries of one timeline to the sets of version ranges that avoid its bad versions."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from bisect_env.model.axis import kind_named
from bisect_env.model.finding import Boundary, Change
from bisect_env.model.pinning import is_package_name
from bisect_env.pinning.ranges import Range, parse, public
from bisect_env.pinning.timelines import Timeline, followers

Remedy = Mapping[str, Range]
"""Ranges that must all be kept, by package."""

_MOST_REMEDIES = 8


@dataclass(frozen=True)
class _Step:
    """A boundary, with one choice of what to pin there."""

    boundary: Boundary
    changes: Sequence[Change]
    improves: bool
    """Its newer side is the better one."""


def remedies(timeline: Timeline) -> list[Remedy]:
    """The first allows the newest good versions. Empty if some bad stretch cannot be avoided."""
    ran = [timeline.position[verdict.value] for verdict in timeline.ran]
    good = [timeline.position[verdict.value] for verdict in timeline.ran if timeline.is_good(verdict.value)]
    if not good:
        return []
    choices = [
        list(itertools.islice(_for_stretch(timeline, low, high), _MOST_REMEDIES))
        for low, high in itertools.pairwise([-1, *good, len(timeline.verdicts)])
        if any(low < at < high for at in ran)
    ]
    return [joined(parts) for parts in itertools.islice(itertools.product(*choices), _MOST_REMEDIES) if parts]


def has_versions(change: Change) -> bool:
    return is_package_name(change.name) and None not in (parse(change.before), parse(change.after))


def _for_stretch(timeline: Timeline, low: int, high: int) -> Iterator[Remedy]:
    """For the bad versions between two good positions, either of which may be off the end of the timeline."""
    position = timeline.position
    inside = [each for each in timeline.boundaries if low <= position[each.before] and position[each.after] <= high]
    options = [
        [_Step(each, changes, _improves(timeline, each, low)) for changes in _cures(timeline, each) or [[]]]
        for each in inside
    ]
    for steps in itertools.product(*options):
        opening = [step for step in steps if not step.improves and low >= 0]
        closing = [step for step in steps if step.improves and high < len(timeline.verdicts)]
        if window := _window(opening, closing):
            yield window
            continue
        for side in (closing, opening):
            if side and all(step.changes for step in side):
                yield joined([{each.name: _bound(each, step.improves)} for step in side for each in step.changes])


def _cures(timeline: Timeline, boundary: Boundary) -> list[list[Change]]:
    """Each set of culprits that removes the symptom and can be pinned, packages first. Failing that, the axis."""
    if timeline.kind in ("variable", "image"):
        return []
    culprits = [each for each in boundary.culprits if has_versions(each) or each.name not in followers(boundary)]
    sets = [[each for each in culprits if each.name in names] for names in boundary.cures] or [culprits]
    usable = [changes for changes in sets if changes and all(map(has_versions, changes))]
    if not usable and timeline.is_versioned and has_versions(timeline.axis_change(boundary)):
        return [[timeline.axis_change(boundary)]]
    return sorted(usable, key=lambda changes: any(kind_named(each.name) in ("python", "library") for each in changes))


def _improves(timeline: Timeline, boundary: Boundary, low: int) -> bool:
    if timeline.is_good(boundary.before) != timeline.is_good(boundary.after):
        return timeline.is_good(boundary.after)
    return boundary.direction == "fixed" or (boundary.direction == "changed" and low < 0)


def _window(opening: Sequence[_Step], closing: Sequence[_Step]) -> Remedy | None:
    """Allows both sides of the stretch, which is safe only if the packages that brought the fault also fixed it."""
    steps = [*opening, *closing]
    culprit_sets = {frozenset({each.name for each in step.changes} - followers(step.boundary)) for step in steps}
    if not (opening and closing and len(culprit_sets) == 1):
        return None
    found = {}
    for name in (each.name for each in opening[0].changes):
        own = [(step, _ends(each)) for step in steps for each in step.changes if each.name == name]
        if len(own) == len(steps) and all(before < after for _, (before, after) in own):
            low = min(before for step, (before, _) in own if not step.improves)
            high = max(after for step, (_, after) in own if step.improves)
            if low < high:
                found[name] = Range(windows=((low, high),))
    return found if culprit_sets.pop() <= found.keys() else None


def _bound(change: Change, improves: bool) -> Range:
    """A floor or a cap at the good side's version. The newer environment may well have the older release."""
    before, after = _ends(change)
    good, bad = (after, before) if improves else (before, after)
    if good == bad:
        return Range(exactly=parse(change.after if improves else change.before))
    return Range(floor=good) if good > bad else Range(cap=good)


def _ends(change: Change) -> tuple[Version, Version]:
    return public(Version(str(change.before))), public(Version(str(change.after)))


def joined(parts: Sequence[Remedy]) -> Remedy:
    found: dict[str, Range] = {}
    for part in parts:
        for name, allowed in part.items():
            found[name] = found.get(name, Range()) & allowed
    return found
