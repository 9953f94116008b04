"""From the boundaries along one line of versions to the ways of keeping clear of them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from bisect_env.model.finding import Boundary, Change
from bisect_env.report.lines import LIBRARIES, RAN, Line, is_name
from bisect_env.report.pinning.ranges import Range, parse, public

Way = Mapping[str, Range]
"""Ranges that must all be kept, by the name of what they bind."""

_MOST_WAYS = 8


@dataclass(frozen=True)
class _Step:
    changes: Sequence[Change]
    """Together they cure it."""
    followers: frozenset[str]
    to_better: bool


def has_versions(change: Change) -> bool:
    return is_name(change.name) and None not in (parse(change.before), parse(change.after))


def cures(line: Line, boundary: Boundary) -> list[list[Change]]:
    """Each set of versions that removes the symptom, packages first. Failing a culprit with versions, the axis."""
    named = boundary.cures or [[each.name for each in boundary.culprits]]
    coupled = {name for group in boundary.coupled for name in group[1:]}
    sets = [[each for each in boundary.culprits if each.name in names] for names in named]
    sets = [[each for each in some if has_versions(each) or each.name not in coupled] for some in sets]
    usable = [some for some in sets if some and all(map(has_versions, some))]
    if line.axis.startswith("env:") or line.axis == "image":
        return []
    if not usable and line.is_versioned and has_versions(itself := line.itself(boundary)):
        return [[itself]]
    return sorted(usable, key=lambda some: any(each.name in ("python", *LIBRARIES) for each in some))


def ways(line: Line) -> list[Way]:
    """The first lets in the newest good versions. Empty if some bad stretch has no way round it."""
    ran = [verdict for verdict in line.verdicts if verdict.status in RAN]
    good = [line.place[verdict.value] for verdict in ran if line.is_good(verdict)]
    if not good:
        return []
    choices = []
    for low, high in itertools.pairwise([-1, *good, len(line.verdicts)]):
        if any(low < line.place[verdict.value] < high for verdict in ran):
            choices.append(list(itertools.islice(_round(line, low, high), _MOST_WAYS)))
    return [_joined(some) for some in itertools.islice(itertools.product(*choices), _MOST_WAYS) if some]


def _round(line: Line, low: int, high: int) -> Iterator[Way]:
    """The ways round the bad versions between two good ones, either of which may be off the end of the line."""
    inside = [each for each in line.boundaries if low <= line.place[each.before] and line.place[each.after] <= high]
    better = [_is_to_better(line, each, low) for each in inside]
    for chosen in itertools.product(*(cures(line, each) or [[]] for each in inside)):
        steps = [
            _Step(changes, frozenset(name for group in boundary.coupled for name in group[1:]), to_better)
            for boundary, changes, to_better in zip(inside, chosen, better, strict=True)
        ]
        opening = [step for step in steps if not step.to_better and low >= 0]
        closing = [step for step in steps if step.to_better and high < len(line.verdicts)]
        if window := _window(opening, closing):
            yield window
            continue
        for side in (closing, opening):
            if side and all(step.changes for step in side):
                yield _joined([{each.name: _bound(each, step.to_better)} for step in side for each in step.changes])


def _is_to_better(line: Line, boundary: Boundary, low: int) -> bool:
    was, is_now = (line.is_good(line.at(value)) for value in (boundary.before, boundary.after))
    return is_now if was != is_now else boundary.direction == "fixed" or (boundary.direction == "changed" and low < 0)


def _window(opening: Sequence[_Step], closing: Sequence[_Step]) -> Way | None:
    """Only where the packages that brought the fault also took it away can both sides be allowed."""
    steps = [*opening, *closing]
    leads = {frozenset(each.name for each in step.changes) - step.followers for step in steps}
    if not (opening and closing and len(leads) == 1):
        return None
    found = {}
    for name in (each.name for each in opening[0].changes):
        own = [(step, _ends(each)) for step in steps for each in step.changes if each.name == name]
        if len(own) == len(steps) and all(before < after for _, (before, after) in own):
            low = min(before for step, (before, _) in own if not step.to_better)
            high = max(after for step, (_, after) in own if step.to_better)
            if low < high:
                found[name] = Range(windows=((low, high),))
    return found if leads.pop() <= found.keys() else None


def _bound(change: Change, to_better: bool) -> Range:
    """The newer environment may well have the older release."""
    before, after = _ends(change)
    good, bad = (after, before) if to_better else (before, after)
    if good == bad:
        return Range(exactly=parse(change.after if to_better else change.before))
    return Range(floor=good) if good > bad else Range(cap=good)


def _ends(change: Change) -> tuple[Version, Version]:
    return public(Version(str(change.before))), public(Version(str(change.after)))


def _joined(parts: Sequence[Way]) -> Way:
    joined: dict[str, Range] = {}
    for part in parts:
        for name, allowed in part.items():
            joined[name] = joined.get(name, Range()) & allowed
    return joined
