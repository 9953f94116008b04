"""The pin with its reasons. The terminal, `pin` in every format and the page all print this one answer."""

from collections.abc import Iterator
from dataclasses import dataclass

from bisect_env.model.finding import Boundary, Change, Finding, Outcome
from bisect_env.model.pinning import Pinning
from bisect_env.pinning import proposals, remedies
from bisect_env.pinning.pins import in_words
from bisect_env.pinning.timelines import Timeline, timelines_of
from bisect_env.report import phrases

_NOT_STORED = "these results hold no proof; the same search, run again, makes one"


@dataclass(frozen=True, kw_only=True)
class Advice(Pinning):
    outcome: Outcome
    headline: str
    reasons: tuple[str, ...]
    cautions: tuple[str, ...] = ()
    purpose: str | None = None
    """Why it takes the side that it does, where neither is known to be wrong."""
    newer: Pinning | None = None
    """How to keep the newer behaviour in that case."""
    culprit_unknown: bool = False
    schema: int = 1

    @property
    def line(self) -> str:
        return line_of(self)


def line_of(pinning: Pinning) -> str:
    """Empty where there is no pin."""
    return " or ".join(map(in_words, filter(None, (pinning.pins, *pinning.otherwise))))


def advise(finding: Finding) -> Advice:
    headline = phrases.headline(finding)
    if finding.outcome != "found":
        cures = (f"Cured by: {'; '.join(finding.cured_by)}",) if finding.cured_by else ()
        return Advice(outcome=finding.outcome, headline=headline, reasons=(headline,), cautions=cures)
    pinning, newer = (finding.pin, finding.newer_pin) if finding.pin else _worked_out(finding)
    if pinning is None:
        return Advice(outcome=finding.outcome, headline=headline, reasons=("The search was not finished.",))
    first = finding.boundaries[pinning.boundaries[0]]
    timeline = {(each.axis, *each.held.items()): each for each in timelines_of(finding)}[
        first.axis, *first.held.items()
    ]
    return Advice(
        **vars(pinning),
        outcome=finding.outcome,
        headline=headline,
        reasons=tuple(phrases.reason(finding, boundary) for boundary in timeline.boundaries),
        cautions=tuple(dict.fromkeys(_cautions(finding, timeline, pinning))),
        purpose=_purpose(timeline),
        newer=newer if newer and (newer.pins or newer.conditions) else None,
        culprit_unknown=any(_suspects(finding, timeline, boundary) for boundary in timeline.boundaries),
    )


def _worked_out(finding: Finding) -> list[Pinning | None]:
    """Both sides' pins, for results that were written before pins were stored."""
    sides = (proposals.propose(finding, newer=newer) for newer in (False, True))
    return [each.unproved(_NOT_STORED) if each else None for each in sides]


def _purpose(timeline: Timeline) -> str | None:
    if all(boundary.stream_changed for boundary in timeline.boundaries):
        return "to keep the same random numbers: neither side is wrong"
    return "to keep the older behaviour: nothing says which side is right" if timeline.unlabelled_change else None


def _suspects(finding: Finding, timeline: Timeline, boundary: Boundary) -> list[Change]:
    return [each for each in phrases.suspects(finding, boundary) if each != timeline.axis_change(boundary)]


def _cautions(finding: Finding, timeline: Timeline, pinning: Pinning) -> Iterator[str]:
    for boundary in timeline.boundaries:
        yield from _about_a_boundary(finding, timeline, boundary, bool(pinning.pins))
    for pin in pinning.pins:
        if pin.windows and pin.name in finding.packages and not finding.packages[pin.name].releases:
            yield f"The releases of {pin.name} could not be listed, so only those that the search met are shut out."
    if not pinning.pins and not pinning.conditions:
        yield "No range of releases that are not yanked keeps clear of it."


def _about_a_boundary(finding: Finding, timeline: Timeline, boundary: Boundary, pinned: bool) -> Iterator[str]:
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
