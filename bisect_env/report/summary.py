"""A finding in a few lines: the answer, its evidence, what to pin and what was not tested."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from bisect_env.model.finding import Boundary, Change, Finding, Verdict
from bisect_env.report import advice

_SYMPTOMS = {
    "crash": "a crash",
    "hang": "a hang",
    "exit": "a failing probe",
    "error": "an exception",
    "devices": "a difference between GPU and CPU",
    "variants": "a difference between variants",
    "metric": "a higher cost",
    "unstable": "run-to-run differences",
    "values": "wrong values",
}
_RAN = ("good", "bad", "tested")
_MOST_LISTED = 6


def lines(finding: Finding) -> Iterator[str]:
    """The first line is the answer; those that are indented belong to the one above."""
    if finding.outcome != "found":
        yield from _without_a_boundary(finding)
    for boundary in finding.boundaries:
        yield from _boundary(boundary)
    yield ""
    if finding.outcome == "found":
        yield from _pins(finding)
    yield from _coverage(finding)
    yield from (f"Note: {note}" for note in finding.notes)


def _without_a_boundary(finding: Finding) -> Iterator[str]:
    if finding.outcome == "inconclusive":
        yield f"Inconclusive: {finding.reason}."
        yield from (f"  {line}" for line in (finding.traceback or "").splitlines())
    elif finding.outcome == "none":
        yield f"No change in {_tested_ranges(finding)}."
    else:
        yield f"Every tested version, {_tested_ranges(finding)}, shows {_SYMPTOMS[finding.symptom or 'values']}."
        yield f"  {finding.reason}"
        yield from _cures(finding.tried)


def _boundary(boundary: Boundary) -> Iterator[str]:
    what = (
        "values changed" if boundary.direction == "changed" else f"{_SYMPTOMS[boundary.symptom]}, {boundary.direction}"
    )
    if boundary.direction == "changed" and boundary.symptom != "values":
        what = f"a change in {_SYMPTOMS[boundary.symptom]}"
    sureness = f"confidence {boundary.confidence:g}" if boundary.finished else "the narrowest range known, unconfirmed"
    yield f"{boundary.axis} {boundary.before} -> {boundary.after}{_held(boundary)}: {what} ({sureness})"
    yield f"  {boundary.detail}"
    before, after = boundary.hits_before, boundary.hits_after
    yield f"  Seen in {before.hits} of {before.runs} runs before, and {after.hits} of {after.runs} after."
    for name, values in [("Untestable", boundary.untestable), ("Not yet tested", boundary.untested)]:
        if values:
            yield f"  {name} in between, so it may be any of them: {_listed(values)}"
    yield from _culprits(boundary)
    yield from _cures(boundary.tried)
    yield from (f"  New on the bad side: {warning}" for warning in boundary.new_warnings[:2])


def _culprits(boundary: Boundary) -> Iterator[str]:
    others = [change for change in boundary.changes if change.name != boundary.axis]
    if not boundary.culprits:
        if others:
            yield f"  Also different there, and not ruled out: {_listed([_change(change) for change in others])}"
        return
    named = _listed([_change(change) for change in boundary.culprits])
    if len(boundary.culprits) > 1:
        how = (
            "could not be separated"
            if boundary.coupled
            else "guilty only together"
            if len(boundary.cures) > 1
            else "each enough alone"
        )
        yield f"  Culprits ({how}): {named}"
    elif boundary.culprits[0].name != boundary.axis and len(others) < len(boundary.changes):
        yield f"  Culprit: {named}, not {boundary.axis}"
    else:
        yield f"  Culprit: {named}"


def _change(change: Change) -> str:
    span = f" (or one between: {_listed(change.untestable)})" if change.untestable else ""
    before, after = (
        f"{each} (yanked)" if each in change.yanked else each or "absent" for each in (change.before, change.after)
    )
    return f"{change.name} {before} -> {after}{span}"


def _cures(tried: Mapping[str, str]) -> Iterator[str]:
    for answer, words in [("cured", "Cured by"), ("still-bad", "Not cured by"), ("refused", "Could not be tried")]:
        if names := [name for name, given in tried.items() if given == answer]:
            yield f"  {words}: {'; '.join(names)}"


def _pins(finding: Finding) -> Iterator[str]:
    unjudged = all(boundary.direction == "changed" for boundary in finding.boundaries)
    why = " (to keep the older behaviour: nothing says which side is right)" if unjudged else ""
    if choices := advice.alternatives(finding):
        yield f"Pin{_held(finding.boundaries[0])}: {' or '.join(choices)}{why}"


def _held(boundary: Boundary) -> str:
    return "".join(f" with {name} {value}" for name, value in boundary.held.items())


def _tested_ranges(finding: Finding) -> str:
    ran = [[each for each in line if each.status in _RAN] for line in _lines_of(finding)]
    return _listed(list(dict.fromkeys(f"{line[0].axis} {_span(line)}" for line in ran if line)))


def _coverage(finding: Finding) -> Iterator[str]:
    ran = sum(verdict.status in _RAN for verdict in finding.versions)
    where = f"{finding.backend}, {finding.device.kind}"
    cost = f"{finding.builds} environments, {finding.runs} new runs, {duration(finding.seconds)}"
    yield f"Tested {ran} of {len(finding.versions)} versions ({where}): {cost}."
    for line in _lines_of(finding)[:_MOST_LISTED]:
        stretches = [
            (key, list(some)) for key, some in itertools.groupby(line, lambda each: (each.status, each.detail))
        ]
        if untested := [_span(some) for (status, _), some in stretches if status == "untested"]:
            yield f"Not tested: {line[0].axis} {_listed(untested)}"
        failed = [(status, some) for (status, _), some in stretches if status in ("untestable", "excluded")]
        for status, some in failed[:_MOST_LISTED]:
            yield f"{status.capitalize()}: {line[0].axis} {_span(some)}: {some[0].detail}"
        if len(failed) > _MOST_LISTED:
            yield "result.json lists the other versions that could not be tested."


def _lines_of(finding: Finding) -> list[list[Verdict]]:
    return [list(line) for _, line in itertools.groupby(finding.versions, lambda each: (each.axis, each.held))]


def _span(verdicts: Sequence[Verdict]) -> str:
    return " to ".join(dict.fromkeys([verdicts[0].value, verdicts[-1].value]))


def _listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + more


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
