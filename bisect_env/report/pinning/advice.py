"""Which versions to ask for. The terminal, `pin` in every format and the page all print this one answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from bisect_env.model.finding import Boundary, Change, Finding, Outcome, Verdict
from bisect_env.report import phrases
from bisect_env.report.pinning import pins, remedies
from bisect_env.report.pinning.pins import Pin
from bisect_env.report.pinning.ranges import Range, parse, public
from bisect_env.report.timelines import Timeline, timelines_of

Pins = tuple[Pin, ...]


@dataclass(frozen=True)
class Condition:
    """Something to keep to that no version range can say."""

    kind: Literal["variable", "absent", "present", "other"]
    name: str
    text: str
    good: tuple[str, ...] = ()
    bad: tuple[str, ...] = ()


@dataclass(frozen=True)
class Advice:
    outcome: Outcome
    reasons: tuple[str, ...]
    pins: Pins = ()
    """All are to be kept."""
    otherwise: tuple[Pins, ...] = ()
    """Each would do in their place."""
    conditions: tuple[Condition, ...] = ()
    cautions: tuple[str, ...] = ()
    purpose: str | None = None
    """Why it takes the side that it does, where neither is known to be wrong."""
    culprit_unknown: bool = False
    held: Mapping[str, str] = field(default_factory=dict)
    """Where the other axes stood, if the pins are known to hold only there."""
    schema: int = 1

    @property
    def line(self) -> str:
        """Empty where there is no pin."""
        return " or ".join(map(in_words, filter(None, (self.pins, *self.otherwise))))


def in_words(option: Pins) -> str:
    return " and ".join(each.requirement for each in option)


def advise(finding: Finding) -> Advice:
    if finding.outcome != "found":
        cures = (f"Cured by: {'; '.join(finding.cured_by)}",) if finding.cured_by else ()
        return Advice(finding.outcome, (phrases.headline(finding),), cautions=cures)
    timelines = timelines_of(finding)
    settled = [each for each in timelines if each.boundaries and all(one.finished for one in each.boundaries)]
    if not settled:
        return Advice(finding.outcome, ("The search was not finished.",))
    candidates = [_for_timeline(finding, timeline) for timeline in settled]
    first = next((each for each in candidates if each.pins), candidates[0])
    is_grid = len({timeline.axis for timeline in timelines}) < len(timelines)
    if not (first.pins and is_grid):
        return first
    if complete := [each for each in candidates if each.pins and _excludes_all_bad(each.pins, timelines)]:
        options = (option for each in complete for option in (each.pins, *each.otherwise))
        _, *others = _distinct(option for option in options if _excludes_all_bad(option, timelines))
        return replace(complete[0], otherwise=tuple(others), held={})
    parallel = [each for each in timelines if each.axis == settled[0].axis and _bad(each)]
    if {_for_timeline(finding, timeline).line for timeline in parallel} == {first.line}:
        return replace(first, held={})
    return _with_other_axes_pinned(finding, first)


def _for_timeline(finding: Finding, timeline: Timeline) -> Advice:
    best, *others = _options(finding, timeline) or [()]
    conditions = () if best else tuple(_conditions(timeline))
    cautions = [each for boundary in timeline.boundaries for each in _cautions(finding, timeline, boundary, bool(best))]
    cautions += [
        f"The releases of {each.name} could not be listed, so only those that the search met are shut out."
        for each in best
        if each.windows and each.name in finding.packages and not finding.packages[each.name].releases
    ]
    if not best and not conditions:
        cautions.append("No range of releases that are not yanked keeps clear of it.")
    return Advice(
        outcome=finding.outcome,
        reasons=tuple(phrases.reason(finding, boundary) for boundary in timeline.boundaries),
        pins=best,
        otherwise=tuple(others),
        conditions=conditions,
        cautions=tuple(dict.fromkeys(cautions)),
        purpose=_purpose(timeline),
        culprit_unknown=any(_suspects(finding, timeline, boundary) for boundary in timeline.boundaries),
        held=timeline.held,
    )


def _options(finding: Finding, timeline: Timeline) -> list[Pins]:
    """The remedies that leave something to install. Those with a release to recommend come first."""
    found = []
    for remedy in remedies.remedies(timeline):
        option = [pins.pin(finding, timeline, name, allowed) for name, allowed in remedy.items()]
        if all(option):
            found.append(tuple(filter(None, option)))
    return _distinct(sorted(found, key=lambda option: not all(pin.recommended or pin.follows for pin in option)))


def _distinct(options: Iterable[Pins]) -> list[Pins]:
    return list({in_words(option): option for option in options}.values())


def _purpose(timeline: Timeline) -> str | None:
    if all(boundary.stream_changed for boundary in timeline.boundaries):
        return "to keep the same random numbers: neither side is wrong"
    return "to keep the older behaviour: nothing says which side is right" if timeline.unlabelled_change else None


def _bad(timeline: Timeline) -> list[Verdict]:
    if not timeline.boundaries:
        return [each for each in timeline.ran if each.status == "bad"]
    return [each for each in timeline.ran if not timeline.is_good(each.value)]


def _excludes_all_bad(option: Pins, timelines: Sequence[Timeline]) -> bool:
    """Only pins on the axes can show that: a cell does not say which version of a dependency it had."""
    return not any(_allows(option, verdict) for timeline in timelines for verdict in _bad(timeline))


def _allows(option: Pins, verdict: Verdict) -> bool:
    cell = {**verdict.held, verdict.axis: verdict.value}
    return all(pin.allows(version) for pin in option if (version := parse(cell.get(pin.name))))


def _with_other_axes_pinned(finding: Finding, advice: Advice) -> Advice:
    """For pins that may let in a bad cell elsewhere in the grid."""
    added, conditions = [], []
    for name, value in advice.held.items():
        alone = Timeline(name, {}, [Verdict(name, value, "good")], ())
        if not (alone.is_versioned and (version := parse(value))):
            conditions.append(_keep_to(name, [value], []))
        elif name not in {pin.name for pin in advice.pins}:
            added.append(pins.pin(finding, alone, name, Range(floor=public(version), cap=public(version))))
    return replace(advice, pins=(*advice.pins, *filter(None, added)), otherwise=(), conditions=tuple(conditions))


def _conditions(timeline: Timeline) -> Iterator[Condition]:
    """For an axis that has no versions to pin, such as a variable or two freeze files."""
    if timeline.is_versioned:
        return
    culprits = [(boundary, each) for boundary in timeline.boundaries for each in boundary.culprits]
    good = [each.value for each in timeline.verdicts if timeline.is_good(each.value)]
    if len(culprits) == 1 and None in (culprits[0][1].before, culprits[0][1].after):
        boundary, culprit = culprits[0]
        on_the_good_side = culprit.before if boundary.before in good else culprit.after
        if on_the_good_side is None:
            yield Condition("absent", culprit.name, f"Uninstall {culprit.name}: the good side does not have it.")
        else:
            yield Condition("present", culprit.name, f"Install {culprit.name}: the bad side does not have it.")
    elif good:
        yield _keep_to(timeline.axis, good, [each.value for each in _bad(timeline)])


def _keep_to(axis: str, good: Sequence[str], bad: Sequence[str]) -> Condition:
    if axis.startswith("env:"):
        name = axis.removeprefix("env:")
        return Condition("variable", name, f"Set {name} to {' or '.join(good)}.", tuple(good), tuple(bad))
    text = f"Keep to {axis} {good[-1]}, which was run and found good."
    return Condition("other", axis, text, tuple(good), tuple(bad))


def _suspects(finding: Finding, timeline: Timeline, boundary: Boundary) -> list[Change]:
    return [each for each in phrases.suspects(finding, boundary) if each != timeline.axis_change(boundary)]


def _cautions(finding: Finding, timeline: Timeline, boundary: Boundary, pinned: bool) -> Iterator[str]:
    axis = timeline.axis_change(boundary)
    if others := _suspects(finding, timeline, boundary):
        risk = f"pinning {axis.name} alone may not help" if pinned else "nothing is pinned"
        yield (
            f"The culprit is unknown, so {risk}. Also different, and not ruled out: "
            f"{phrases.listed([phrases.change(each) for each in others])}. {phrases.how_to_learn_the_culprit(finding)}"
        )
    elif pinned and boundary.culprits and not any(map(remedies.has_versions, boundary.culprits)):
        yield f"The culprit has no versions to choose between, so {axis.name} is pinned in its place."
    if boundary.flaky:
        clean = boundary.hits_after if boundary.direction == "fixed" else boundary.hits_before
        yield f"The fault is flaky. The good side had {clean.hits} hits in {clean.runs} runs; a rarer fault may remain."
    if boundary.stream_changed:
        yield "Seeded generators give other draws on the two sides, so different values need not be wrong ones."
    if boundary.cured_by:
        yield f"Also cured, with no pin, by: {'; '.join(boundary.cured_by)}"
