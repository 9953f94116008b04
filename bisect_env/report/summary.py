"""A finding in a few lines: the answer, its evidence, what to pin and what was not tested."""

from collections.abc import Iterator, Mapping

from packaging.version import Version

from bisect_env.compare.wording import describe
from bisect_env.model.finding import Boundary, Finding
from bisect_env.model.pinning import Pin
from bisect_env.pinning.timelines import timelines_of
from bisect_env.report import phrases
from bisect_env.report.phrases import MOST_LISTED, listed, span
from bisect_env.report.pinning import formats
from bisect_env.report.pinning.advice import advise

_MOST_DIFFERENCES = 5


def lines(finding: Finding) -> Iterator[str]:
    """The first line is the answer; those that are indented belong to the one above."""
    if finding.outcome != "found":
        yield from _without_a_boundary(finding)
    for boundary in finding.boundaries:
        yield from _boundary(finding, boundary)
    yield ""
    if finding.outcome == "found":
        yield from _pins(finding)
    yield from _coverage(finding)
    yield from (f"Note: {note}" for note in finding.notes)


def _without_a_boundary(finding: Finding) -> Iterator[str]:
    yield phrases.headline(finding)
    if finding.outcome == "inconclusive":
        yield from (f"  {line}" for line in (finding.traceback or "").splitlines())
    elif finding.outcome == "everywhere":
        yield f"  {finding.reason}"
        yield from _cures(finding.tried)


def _boundary(finding: Finding, boundary: Boundary) -> Iterator[str]:
    sureness = f"confidence {boundary.confidence:g}" if boundary.finished else "the narrowest range known, unconfirmed"
    yield f"{phrases.step(boundary)}: {phrases.what(finding, boundary)} ({sureness})"
    yield f"  {boundary.detail}"
    yield from _differences(boundary)
    before, after = boundary.hits_before, boundary.hits_after
    yield f"  Seen in {before.hits} of {before.runs} runs before, and {after.hits} of {after.runs} after."
    for name, values in [("Untestable", boundary.untestable), ("Not yet tested", boundary.untested)]:
        if values:
            yield f"  {name} in between, so it may be any of them: {listed(values)}"
    yield from _culprits(finding, boundary)
    yield from _cures(boundary.tried)
    yield from (f"  New on the bad side: {warning}" for warning in boundary.new_warnings[:2])
    yield from (f"  Only on the good side: {warning}" for warning in boundary.gone_warnings[:2])


def _differences(boundary: Boundary) -> Iterator[str]:
    """The detail of a change of values speaks of the first already."""
    shown, rest = boundary.differences[:_MOST_DIFFERENCES], len(boundary.differences) - _MOST_DIFFERENCES
    yield from (f"  {describe(each)}" for each in shown[boundary.symptom == "values" :])
    if rest > 0:
        yield f"  {rest} more moved; the report lists them."


def _culprits(finding: Finding, boundary: Boundary) -> Iterator[str]:
    if boundary.culprits:
        yield f"  {phrases.culprits(boundary)}"
    elif others := [phrases.change(change) for change in phrases.suspects(finding, boundary)]:
        yield f"  Also different there, and not ruled out: {listed(others)}"


def _cures(tried: Mapping[str, str]) -> Iterator[str]:
    for answer, words in [("cured", "Cured by"), ("still-bad", "Not cured by"), ("refused", "Could not be tried")]:
        if names := [name for name, given in tried.items() if given == answer]:
            yield f"  {words}: {'; '.join(names)}"


def _pins(finding: Finding) -> Iterator[str]:
    advice = advise(finding)
    why = f" ({advice.purpose})" if advice.purpose else ""
    if advice.line:
        yield f"Pin{phrases.held(advice.held)}: {advice.line}{why}"
    yield from (f"{condition.text.rstrip('.')}{why}." for condition in advice.conditions)
    yield from (f"  {line}" for line in formats.proof(advice))
    if not_run := [_not_run(pin) for pin in advice.pins if pin.not_run and not pin.follows]:
        yield f"  Allowed without a run: {'; '.join(not_run)}"
    if advice.line and advice.culprit_unknown:
        yield f"  The culprit is unknown, so that may not help. {phrases.how_to_learn_the_culprit(finding)}"
    if advice.newer:
        yield formats.other_side(advice.newer)
        yield from (f"  {line}" for line in formats.proof(advice.newer))


def _not_run(pin: Pin) -> str:
    """Newest first. What lies before all that ran may be a hundred releases, which nobody will install."""
    older = [each for each in pin.not_run if pin.good and Version(each) < Version(pin.good[0])]
    rest = [each for each in reversed(pin.not_run) if each not in older]
    parts = [listed(rest), f"all before {pin.good[0]}" if older else ""]
    return f"{pin.name} {', and '.join(filter(None, parts))}"


def _coverage(finding: Finding) -> Iterator[str]:
    where = f"{finding.backend}, {finding.device.kind}"
    cost = f"{finding.builds} environments, {finding.runs} new runs, {duration(finding.seconds)}"
    yield f"Tested {phrases.coverage(finding)} ({where}): {cost}."
    for timeline in timelines_of(finding)[:MOST_LISTED]:
        if untested := timeline.stretches("untested"):
            yield f"Not tested: {timeline.axis} {listed([span(stretch) for stretch in untested])}"
        failed = timeline.stretches("untestable", "excluded")
        for stretch in failed[:MOST_LISTED]:
            yield f"{stretch[0].status.capitalize()}: {timeline.axis} {span(stretch)}: {stretch[0].detail}"
        if len(failed) > MOST_LISTED:
            yield "result.json lists the other versions that could not be tested."


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
