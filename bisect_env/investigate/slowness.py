"""Where the version that the user calls bad differs in nothing but time, time is the symptom."""

import contextlib
import re
import statistics
from collections.abc import Iterator
from dataclasses import replace

from bisect_env.compare import costs
from bisect_env.compare.criteria import Read
from bisect_env.investigate.evidence import Evidence

_NUMBER = r"(\d[\d.]*(?:e[-+]?\d+)?)"


def metric_that_moved(evidence: Evidence, read: Read) -> str | None:
    """A value for `--metric` by which the bad version is slower than the good one, or else than any other."""
    goal, criteria = evidence.goal, evidence.judge.criteria
    if criteria.check or criteria.metric or goal.bad is None or goal.bad not in evidence.tested:
        return None
    others = [at for at in evidence.tested if at != goal.bad and goal.good in (None, at)]
    for metric in _candidates(evidence) if others else ():
        measuring = replace(criteria, metric=metric)
        with contextlib.suppress(costs.NoCost):
            medians = {
                at: statistics.median(costs.cost(each.sample.runs[-1], measuring, read) for each in evidence.tested[at])
                for at in (goal.bad, *others)
            }
            if medians[goal.bad] >= criteria.ratio * min(medians[at] for at in others):
                return metric
    return None


def _candidates(evidence: Evidence) -> Iterator[str]:
    """The probe's own timings come first, as they leave out its imports."""
    for moved in evidence.judgement.noise.with_role("incidental"):
        heading = moved.delta.heading
        if heading.form == "array":
            yield heading.output
        elif heading.form == "cells" and heading.output == "stdout":
            yield rf"{re.escape(heading.name)}[^\d\n]*{_NUMBER}"
            yield rf"^[^\w\n]*{_NUMBER}"
    yield "time"
