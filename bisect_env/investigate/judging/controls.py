"""Runs that make sure that a difference comes from the versions, and not from the time at which they were run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bisect_env.investigate.judging.evidence import Evidence
from bisect_env.model.run import Sample

_FRESH_RUNS = 2


def to_interleave(evidence: Evidence) -> Iterator[int]:
    """The sides of a boundary that have only run before the other: something else may have changed in between."""
    for edge in evidence.conclusion.edges:
        times = {at: [each.base.started for each in evidence.samples[at]] for at in (edge.before, edge.after)}
        for one, other in ((edge.before, edge.after), (edge.after, edge.before)):
            if not edge.flaky and max(times[one]) < min(times[other]):
                yield one


def earlier(evidence: Evidence, opened: float) -> Evidence | None:
    """The samples from before this command was `opened`, if there are such and newer ones have joined them."""
    found = {at: [each for each in some if each.base.started < opened] for at, some in evidence.samples.items()}
    is_mixed = any(found.values()) and any(len(found[at]) < len(some) for at, some in evidence.samples.items())
    return replace(evidence, samples={at: some for at, some in found.items() if some}) if is_mixed else None


def to_check(earlier: Evidence) -> int | None:
    """The version that has run most, of those that gave one result every time."""
    steady = (at for at, some in earlier.tested.items() if len({each.group for each in some}) == 1 and some[0].finished)
    return max(steady, key=lambda at: len(earlier.tested[at]), default=None)


def are_stale(earlier: Evidence, at: int, fresh: Sequence[Sample]) -> bool | None:
    """Whether the stored runs of a version no longer hold. None if it takes another fresh one to tell.

    The fresh ones are judged as if they were a further version, so that they do not pass for noise.
    """
    if not fresh:
        return None
    beyond = earlier.size
    both = replace(earlier, size=beyond + 1, samples={**earlier.samples, beyond: fresh})
    if beyond not in both.tested or at not in both.tested:
        return False
    groups = {each.group for each in both.tested[beyond]}
    is_measured = earlier.judge.criteria.watches("metric") and beyond in both.judgement.wanted
    if not is_measured and (len(groups) > 1 or both.usual(at).group in groups):
        return False
    return None if is_measured or len(fresh) < _FRESH_RUNS else True
