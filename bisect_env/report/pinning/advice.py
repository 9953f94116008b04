"""Which versions to ask for. The terminal, `pin` in every format and the page all print this one answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from bisect_env.model.finding import Boundary, Change, Finding, Outcome, Verdict
from bisect_env.report import phrases
from bisect_env.report.lines import RAN, Line, lines_of
from bisect_env.report.pinning import pins, ways
from bisect_env.report.pinning.pins import Pin
from bisect_env.report.pinning.ranges import Range, parse, public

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


def in_words(some: Pins) -> str:
    return " and ".join(each.requirement for each in some)


def advise(finding: Finding) -> Advice:
    if finding.outcome != "found":
        cures = (f"Cured by: {'; '.join(finding.cured_by)}",) if finding.cured_by else ()
        return Advice(finding.outcome, (phrases.headline(finding),), cautions=cures)
    lines = lines_of(finding)
    settled = [line for line in lines if line.boundaries and all(each.finished for each in line.boundaries)]
    if not settled:
        return Advice(finding.outcome, ("The search was not finished.",))
    found = [_of_line(finding, line) for line in settled]
    first = next((each for each in found if each.pins), found[0])
    if not first.pins or len({line.axis for line in lines}) == len(lines):
        return first
    # Of a grid, the line that speaks for it is one whose pins shut out every bad cell.
    if whole := [each for each in found if each.pins and _covers(each.pins, lines)]:
        others = (some for each in whole for some in (each.pins, *each.otherwise) if _covers(some, lines))
        return replace(whole[0], otherwise=tuple({in_words(some): some for some in others}.values())[1:], held={})
    alike = {_of_line(finding, line).line for line in lines if line.axis == settled[0].axis and _bad(line)}
    return replace(first, held={}) if alike == {first.line} else _confined(finding, first)


def _of_line(finding: Finding, line: Line) -> Advice:
    made = [[pins.pin(finding, line, name, allowed) for name, allowed in way.items()] for way in ways.ways(line)]
    usable = [tuple(filter(None, some)) for some in made if all(some)]
    usable.sort(key=lambda some: not all(each.recommended or each.follows for each in some))
    best, *rest = {in_words(some): some for some in usable}.values() or [()]
    conditions = () if best else tuple(_conditions(line))
    cautions = [each for boundary in line.boundaries for each in _cautions(finding, line, boundary, bool(best))]
    cautions += [
        f"The releases of {each.name} could not be listed, so only those that the search met are shut out."
        for each in best
        if each.windows and each.name in finding.packages and not finding.packages[each.name].releases
    ]
    if not best and not conditions:
        cautions.append("No range of releases that are not yanked keeps clear of it.")
    return Advice(
        finding.outcome,
        tuple(phrases.reason(finding, boundary) for boundary in line.boundaries),
        best,
        tuple(rest),
        conditions,
        tuple(dict.fromkeys(cautions)),
        _purpose(line),
        any(_suspects(finding, line, boundary) for boundary in line.boundaries),
        line.held,
    )


def _purpose(line: Line) -> str | None:
    if all(boundary.stream_changed for boundary in line.boundaries):
        return "to keep the same random numbers: neither side is wrong"
    return "to keep the older behaviour: nothing says which side is right" if line.unjudged else None


def _covers(some: Pins, lines: Sequence[Line]) -> bool:
    """Whether every bad cell is seen to be shut out. Cells do not say which version of a dependency they had."""
    return not any(_lets_in(some, verdict) for line in lines for verdict in _bad(line))


def _bad(line: Line) -> list[Verdict]:
    ran = [each for each in line.verdicts if each.status in RAN]
    return [each for each in ran if each.status == "bad" or (line.boundaries and not line.is_good(each))]


def _lets_in(some: Pins, verdict: Verdict) -> bool:
    cell = {**verdict.held, verdict.axis: verdict.value}
    return all(each.allows(version) for each in some if (version := parse(cell.get(each.name))))


def _confined(finding: Finding, advice: Advice) -> Advice:
    """Elsewhere in the grid these pins may let in a bad cell, so the other axes are pinned as well."""
    added: list[Pin | None] = []
    conditions = []
    for name, value in advice.held.items():
        across = Line(name, {}, [Verdict(name, value, "good")], ())
        if across.is_versioned and (version := parse(value)):
            added.append(pins.pin(finding, across, name, Range(public(version), public(version))))
        else:
            conditions.append(_keeping(name, [value], []))
    extra = tuple(each for each in added if each and each.name not in {pin.name for pin in advice.pins})
    return replace(advice, pins=(*advice.pins, *extra), otherwise=(), conditions=tuple(conditions))


def _conditions(line: Line) -> Iterator[Condition]:
    if line.is_versioned:
        return
    culprits = [(boundary, each) for boundary in line.boundaries for each in boundary.culprits]
    good = [each.value for each in line.verdicts if line.is_good(each)]
    one_sided = [(boundary, each) for boundary, each in culprits if None in (each.before, each.after)]
    if len(culprits) == len(one_sided) == 1:
        boundary, culprit = one_sided[0]
        if (culprit.before is None) == (boundary.before in good):
            yield Condition("absent", culprit.name, f"Uninstall {culprit.name}: the good side does not have it.")
        else:
            yield Condition("present", culprit.name, f"Install {culprit.name}: the bad side does not have it.")
    elif good:
        yield _keeping(line.axis, good, [each.value for each in _bad(line)])


def _keeping(axis: str, good: Sequence[str], bad: Sequence[str]) -> Condition:
    if axis.startswith("env:"):
        name = axis.removeprefix("env:")
        return Condition("variable", name, f"Set {name} to {' or '.join(good)}.", tuple(good), tuple(bad))
    text = f"Keep to {axis} {good[-1]}, which was run and found good."
    return Condition("other", axis, text, tuple(good), tuple(bad))


def _suspects(finding: Finding, line: Line, boundary: Boundary) -> list[Change]:
    return [each for each in phrases.suspects(finding, boundary) if each != line.itself(boundary)]


def _cautions(finding: Finding, line: Line, boundary: Boundary, pinned: bool) -> Iterator[str]:
    itself = line.itself(boundary)
    if others := _suspects(finding, line, boundary):
        risk = f"pinning {itself.name} alone may not help" if pinned else "nothing is pinned"
        yield (
            f"The culprit is unknown, so {risk}. Also different, and not ruled out: "
            f"{phrases.listed([phrases.change(each) for each in others])}. A whole run, without --quick, names it."
        )
    elif pinned and boundary.culprits and not any(map(ways.has_versions, boundary.culprits)):
        yield f"The culprit has no versions to choose between, so {itself.name} is pinned in its place."
    if boundary.flaky:
        clean = boundary.hits_after if boundary.direction == "fixed" else boundary.hits_before
        yield f"The fault is flaky. The good side had {clean.hits} hits in {clean.runs} runs; a rarer fault may remain."
    if boundary.stream_changed:
        yield "Seeded generators give other draws on the two sides, so different values need not be wrong ones."
    if boundary.cured_by:
        yield f"Also cured, with no pin, by: {'; '.join(boundary.cured_by)}"
