"""Holds a run to the thresholds of `--bad-if`."""

from dataclasses import dataclass

import numpy as np

from bisect_env.compare import results, thresholds, tokens
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.thresholds import Threshold
from bisect_env.model.run import Run


@dataclass(frozen=True)
class Held:
    """One of these is set, and says why."""

    bad: str = ""
    good: str = ""
    unknown: str = ""


def hold(run: Run, criteria: Criteria, read: Read) -> Held:
    """One threshold that is met is enough. To be good, a run must give every number."""
    seen, unknown = [], ""
    for threshold in criteria.bad_if:
        found = _last_number(run, threshold, read)
        if found is None:
            unknown = unknown or _lack(run, threshold)
        elif threshold.is_met(found[0]):
            return Held(bad=f"{found[1]} (bad if {threshold.condition.replace('is ', 'it is ')})")
        else:
            seen.append(found[1])
    return Held(unknown=unknown) if unknown else Held(good="; ".join(seen))


def _last_number(run: Run, threshold: Threshold, read: Read) -> tuple[float, str] | None:
    for output in run.outputs:
        if output.name == threshold.subject and output.dtype != "text" and output.size:
            values = results.array(run, output, read)
            value = float(values.flat[-1].real)
            if threshold.limit is None:  # one NaN anywhere in an array is what is meant
                value = next((float(each) for each in _extremes(values) if threshold.is_met(float(each))), value)
            return value, f"{output.name} is {value:g}"
    if (pattern := threshold.pattern) is None:
        return None
    logs = [results.array(run, each, read).tobytes() for each in run.outputs if each.file and each.dtype == "text"]
    for data in (read(run.stdout), read(run.stderr), *logs):
        text = tokens.plain(bytes(data).decode(errors="replace")).replace("\r", "\n")
        if found := thresholds.last_number(pattern, text):
            return found
    return None


def _extremes(values: "np.typing.NDArray[np.generic]") -> list[np.generic]:
    """A NaN if there is one, and the infinities."""
    flat = values.real.ravel()
    return [flat.max(), np.fmax.reduce(flat), np.fmin.reduce(flat)]


def _lack(run: Run, threshold: Threshold) -> str:
    if threshold.pattern:
        return f"--bad-if: the probe printed no number that matches '{threshold.subject}'"
    names = ", ".join(output.name for output in run.outputs[:10])
    known = f"the outputs are {names}" if names else rf"for a printed one, write '{threshold.subject}: (\S+)'"
    return f"--bad-if: no output '{threshold.subject}' holds a number ({known})"
