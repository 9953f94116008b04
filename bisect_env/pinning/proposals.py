"""What the boundaries alone suggest, and how that becomes the stored pin once it has been held against the runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bisect_env.model.axis import VERSIONED, AxisKind, subject_of
from bisect_env.model.finding import Finding, Verdict
from bisect_env.model.pinning import Condition, Pinning, Pins
from bisect_env.pinning import pins, remedies, tried
from bisect_env.pinning.candidate import Candidate
from bisect_env.pinning.ranges import Range, parse, public
from bisect_env.pinning.remedies import Remedy
from bisect_env.pinning.timelines import Timeline, timelines_of


@dataclass(frozen=True)
class Proposal:
    finding: Finding
    timeline: Timeline
    options: Sequence[Remedy]
    """Any one would do. The first is preferred."""
    conditions: tuple[Condition, ...] = ()
    held: Mapping[str, str] = field(default_factory=dict)

    @property
    def can_be_proved(self) -> bool:
        """With no option, a proof may still find a pin, by narrowing down to the versions that ran well."""
        has_good = any(self.timeline.is_good(each.value) for each in self.timeline.ran)
        return bool(self.options) or (has_good and (self.timeline.is_versioned or bool(self._installed)))

    @property
    def _installed(self) -> dict[str, bool]:
        return {each.name: each.kind == "present" for each in self.conditions if each.kind in ("absent", "present")}

    def candidate(self, remedy: Remedy) -> Candidate:
        """Held against no more than the finding says."""
        return Candidate(self.finding, self.timeline.axis, remedy, list(tried.recorded(self.timeline)), self._installed)

    def pinning(self, best: Candidate, others: Iterable[Candidate], proof: str, *, proved: bool = False) -> Pinning:
        holding = {pins.in_words(each.pins): each.pins for each in others if each.good and not each.bad}
        holding.pop(pins.in_words(best.pins), None)
        return Pinning(
            pins=best.pins,
            otherwise=tuple(filter(None, holding.values())) if best.pins else (),
            conditions=self.conditions,
            held=self.held,
            boundaries=tuple(map(self.finding.boundaries.index, self.timeline.boundaries)),
            proved=proved,
            proof=proof if best.pins or self._installed else "",
            kept_out=best.kept_out,
            tested=self._tested(best),
            also_good=_refused_though_good(best),
        )

    def unproved(self, why: str) -> Pinning:
        best, *others = map(self.candidate, self.options or [{}])
        return self.pinning(best.checked() if self.options else best, others, why)

    def _tested(self, best: Candidate) -> dict[str, tuple[str, str]]:
        axis = self.timeline.axis
        if axis in best.remedy or not (best.pins and self.timeline.is_versioned):
            return {}
        ran = [parse(each.value) for each in self.timeline.ran] + [each.release(axis) for each in best.good]
        known = sorted(filter(None, ran))
        return {axis: (str(known[0]), str(known[-1]))} if known else {}


def propose(finding: Finding, *, newer: bool = False) -> Proposal | None:
    """None unless a search was finished. `newer` keeps the newer behaviour, where nothing says which is right."""
    timelines = [replace(each, keeps_newer=newer) for each in timelines_of(finding)]
    settled = [each for each in timelines if each.boundaries and all(one.finished for one in each.boundaries)]
    settled = [each for each in settled if each.unlabelled_change or not newer]
    if finding.outcome != "found" or not settled:
        return None
    proposals = [_for_timeline(finding, timeline) for timeline in settled]
    first = next((each for each in proposals if each.options), proposals[0])
    is_grid = len({timeline.axis for timeline in timelines}) < len(timelines)
    return _for_a_grid(first, proposals, timelines) if first.options and is_grid else first


def _for_timeline(finding: Finding, timeline: Timeline) -> Proposal:
    """The remedies that leave something to install. Those with a release to recommend come first."""
    bare = Proposal(finding, timeline, (), held=timeline.held)
    usable = [each for each in map(bare.candidate, remedies.remedies(timeline)) if each.pins]
    usable.sort(key=lambda each: not all(pin.recommended or pin.follows for pin in each.pins))
    if options := list({pins.in_words(each.pins): each.remedy for each in usable}.values()):
        return replace(bare, options=options)
    return replace(bare, conditions=tuple(_conditions(timeline)))


def _for_a_grid(first: Proposal, proposals: Sequence[Proposal], timelines: Sequence[Timeline]) -> Proposal:
    """Only pins on the axes can be seen to shut out a cell, as it does not say which dependencies it had."""
    cells = [{**each.held, each.axis: each.value} for timeline in timelines for each in _bad(timeline)]

    def written(proposal: Proposal) -> list[Pins]:
        return [proposal.candidate(each).pins for each in proposal.options]

    complete = [
        (proposal, remedy)
        for proposal in proposals
        for remedy, option in zip(proposal.options, written(proposal), strict=True)
        if not any(pins.admit(option, cell) for cell in cells)
    ]
    if complete:
        return replace(complete[0][0], options=[remedy for _, remedy in complete], held={})
    parallel = (each for each in timelines if each.axis == proposals[0].timeline.axis and _bad(each))
    if all(_for_timeline(first.finding, each).options == first.options for each in parallel):
        return replace(first, held={})
    return _with_other_axes_pinned(first)


def _with_other_axes_pinned(proposal: Proposal) -> Proposal:
    """For pins that may let in a bad cell elsewhere in the grid."""
    remedy, conditions = dict(proposal.options[0]), []
    for name, value in proposal.held.items():
        if (kind := proposal.finding.kind_of(name)) in VERSIONED and (version := parse(value)):
            remedy.setdefault(name, Range(floor=public(version), cap=public(version)))
        else:
            conditions.append(_keep_to(name, kind, [value], []))
    return replace(proposal, options=[remedy], conditions=tuple(conditions))


def _bad(timeline: Timeline) -> list[Verdict]:
    if not timeline.boundaries:
        return [each for each in timeline.ran if each.status == "bad"]
    return [each for each in timeline.ran if not timeline.is_good(each.value)]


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
        yield _keep_to(timeline.axis, timeline.kind, good, [each.value for each in _bad(timeline)])


def _keep_to(axis: str, kind: AxisKind, good: Sequence[str], bad: Sequence[str]) -> Condition:
    if kind == "variable":
        name = subject_of(axis)
        return Condition("variable", name, f"Set {name} to {' or '.join(good)}.", tuple(good), tuple(bad))
    text = f"Keep to {axis} {good[-1]}, which was run and found good."
    return Condition("other", axis, text, tuple(good), tuple(bad))


def _refused_though_good(best: Candidate) -> tuple[Mapping[str, str], ...]:
    """Each is given by the packages that tell it from the bad environments."""
    refused = [each for each in best.tried if each.on_axis and each.fault is None and each not in best.admitted]
    bad = [each for each in best.tried if each.fault is not None]
    telling = ((each, {name for other in bad for name in each.differences(other)}) for each in refused)
    return tuple(
        {name: each.versions[name] for name in sorted(names & each.versions.keys())} for each, names in telling
    )
