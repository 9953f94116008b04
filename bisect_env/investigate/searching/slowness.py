"""Where the version that the user calls bad differs in nothing but time, time is the symptom."""

import contextlib
import re
import statistics
from collections.abc import Iterator
from dataclasses import replace

from bisect_env.compare import cost_steps, costs
from bisect_env.investigate.judging.evidence import Evidence
from bisect_env.investigate.searching.axis_search import AxisSearch
from bisect_env.search import Doubt

_NUMBER = r"(\d[\d.]*(?:e[-+]?\d+)?)"


def metric_that_moved(search: AxisSearch) -> str | None:
    """A value for `--metric` by which the bad version is slower than the good one, or else than any other."""
    evidence, goal, criteria, read = search.evidence, search.goal, search.evidence.judge.criteria, search.sampler.read
    is_denied = search.conclusion().doubt == Doubt.BAD_NOT_REPRODUCED and not (criteria.check or criteria.metric)
    if not is_denied or goal.bad is None or goal.bad not in evidence.tested:
        return None
    others = [at for at in evidence.tested if at != goal.bad and goal.good in (None, at)]
    for metric in _candidates(evidence) if others else ():
        measuring = replace(criteria, metric=metric)
        with contextlib.suppress(costs.NoCost):
            medians = {
                at: statistics.median(costs.cost(each.sample.runs[-1], measuring, read) for each in evidence.tested[at])
                for at in (goal.bad, *others)
            }
            # These runs shared the machine, so less than the ratio is reason enough to measure.
            if medians[goal.bad] >= criteria.ratio**cost_steps.CLEAR_SHARE * min(medians[at] for at in others):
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
