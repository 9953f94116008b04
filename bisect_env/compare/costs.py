"""Reads the number that `--metric` names from a run."""

import math
import re

import numpy as np

from bisect_env.compare import printed, results, tokens
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.model.run import Output, Run


class NoCost(Exception):
    """The run does not give the metric, and why."""


def cost(run: Run, criteria: Criteria, read: Read) -> float:
    """Raises NoCost."""
    if criteria.metric == "time":
        return run.seconds
    if criteria.metric == "memory":
        return run.peak_memory / (1 << 20)
    if output := next((output for output in run.outputs if output.name == criteria.metric), None):
        return _returned(run, output, read)
    if pattern := criteria.metric_pattern:
        return _printed(bytes(read(run.stdout)).decode(errors="replace"), pattern)
    returned = ", ".join(output.name for output in run.outputs[:10]) or "nothing"
    raise NoCost(f"--metric: there is no output '{criteria.metric}' (the probe returned {returned})")


def unit(criteria: Criteria) -> str:
    return {"time": " s", "memory": " MiB"}.get(criteria.metric or "", "")


def _returned(run: Run, output: Output, read: Read) -> float:
    values = results.array(run, output, read)
    if output.dtype == "text" or values.dtype.kind not in "iuf" or not values.size:
        raise NoCost(f"--metric: the output '{output.name}' is not a number")
    return _checked(float(np.median(values)), smallest=0.0 if values.dtype.kind == "f" else 1.0)


def _printed(text: str, pattern: re.Pattern[str]) -> float:
    """The last number that the pattern finds, since earlier ones tend to include warming up."""
    for match in reversed(list(pattern.finditer(tokens.plain(text)))):
        number = re.sub(r"(?<=\d),(?=\d{3}\b)", "", match[1] or "").strip().rstrip(".")
        try:
            value = float(number)
        except ValueError:
            continue
        return _checked(value, smallest=printed.last_digit(number) or 1.0)
    raise NoCost(f"--metric: the probe printed no number that matches '{pattern.pattern}'")


def _checked(value: float, smallest: float) -> float:
    """A zero counts as the `smallest` cost that could have been told from it, or the next would be infinitely more."""
    if not (math.isfinite(value) and value >= 0):
        raise NoCost(f"--metric: {value:g} is not a cost")
    return value or smallest
