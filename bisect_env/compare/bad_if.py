"""Checks a run against the thresholds of `--bad-if`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bisect_env.compare import numbers, patterns, text, thresholds
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.thresholds import Threshold
from bisect_env.model.run import Run

_LOG_TAIL = 4 << 20


@dataclass(frozen=True)
class Ruling:
    """One of these is set, and says why."""

    bad: str = ""
    good: str = ""
    unknown: str = ""


def check(run: Run, criteria: Criteria, read: Read) -> Ruling:
    """One threshold that is met is enough. To be good, a run must give every number."""
    seen, unknown = [], ""
    for threshold in criteria.bad_if:
        found = _last_number(run, threshold, read)
        if found is None:
            unknown = unknown or _why_unknown(run, threshold)
            continue
        value, evidence = found
        if threshold.is_met(value):
            return Ruling(bad=f"{evidence} (bad if {threshold.condition.replace('is ', 'it is ')})")
        seen.append(evidence)
    return Ruling(unknown=unknown) if unknown else Ruling(good="; ".join(seen))


def _last_number(run: Run, threshold: Threshold, read: Read) -> tuple[float, str] | None:
    """The number that `threshold` is about, and the words that show it."""
    for output in run.outputs:
        if output.name == threshold.subject and output.dtype != "text" and output.size:
            values = numbers.array(run, output, read)
            value = float(values.flat[-1].real)
            if threshold.limit is None:  # one NaN anywhere in an array is what is meant
                value = next(filter(threshold.is_met, _not_finite(values)), value)
            return value, f"{output.name} is {value:g}"
    if (pattern := threshold.pattern) is None:
        return None
    for data in _logs(run, read):
        plain = patterns.plain(data.decode(errors="replace")).replace("\r", "\n")
        if found := thresholds.last_number(pattern, plain):
            return found
    return None


def _logs(run: Run, read: Read) -> Iterator[bytes]:
    """stdout, stderr and text files. Of a truncated one only the end, since an earlier number may not be the last."""
    for blob in (run.stdout, run.stderr):
        yield bytes(read(blob)).rpartition(text.GAP.encode())[2]
    texts = {each.file for each in run.outputs if not each.file.lower().endswith((".npy", ".npz"))}
    for kept in run.kept:
        if run.files and kept.name in texts:
            yield bytes(read(run.files)[kept.offset + max(0, kept.size - _LOG_TAIL) : kept.offset + kept.size])


def _not_finite(values: numbers.Array) -> Iterator[float]:
    for piece in numbers.pieces(values):
        yield from map(float, np.unique(piece.real[~np.isfinite(piece.real)]))


def _why_unknown(run: Run, threshold: Threshold) -> str:
    if threshold.pattern:
        return f"--bad-if: the probe printed no number that matches '{threshold.subject}'"
    names = ", ".join(output.name for output in run.outputs[:10])
    known = f"the outputs are {names}" if names else rf"for a printed one, write '{threshold.subject}: (\S+)'"
    return f"--bad-if: no output '{threshold.subject}' holds a number ({known})"
