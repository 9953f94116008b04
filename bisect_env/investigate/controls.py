"""Runs that make sure that a difference comes from the versions, and not from the time at which they were run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bisect_env.investigate.evidence import Evidence
from bisect_env.model.run import Sample

CLOCK = "BISECT_ENV_CLOCK"
"""The variable that gives a run another clock. Each number gives a different one."""
_FRESH_RUNS = 2


def to_interleave(evidence: Evidence) -> Iterator[int]:
    """The sides of a boundary that have only run before the other: something else may have changed in between."""
    for edge in evidence.conclusion.edges:
        times = {at: [each.base.started for each in evidence.samples[at]] for at in (edge.before, edge.after)}
        for one, other in ((edge.before, edge.after), (edge.after, edge.before)):
            if not edge.flaky and max(times[one]) < min(times[other]):
                yield one


def to_check(evidence: Evidence, opened: float) -> int | None:
    """The version that an earlier command has run most, if it gave one result every time."""
    earlier = {at: some for at, some in evidence.tested.items() if some[0].sample.base.started < opened}
    steady = [at for at, some in earlier.items() if len({each.group for each in some}) == 1 and some[0].finished]
    return max(steady, key=lambda at: len(earlier[at]), default=None)


def are_stale(evidence: Evidence, at: int, fresh: Sequence[Sample]) -> bool | None:
    """Whether the stored runs of a version no longer hold. None if it takes another fresh one to tell.

    The fresh ones are judged as if they were a further version, so that they do not pass for noise.
    """
    beyond = evidence.size
    both = replace(evidence, size=beyond + 1, samples={**evidence.samples, beyond: fresh})
    if beyond not in both.tested or at not in both.tested:
        return False
    groups = {each.group for each in both.tested[beyond]}
    is_measured = evidence.judge.criteria.watches("metric") and beyond in both.judgement.wanted
    if not is_measured and (len(groups) > 1 or both.usual(at).group in groups):
        return False
    return None if is_measured or len(fresh) < _FRESH_RUNS else True
