"""Chooses repro.py's check for each symptom."""

import math
import re
from dataclasses import replace

from bisect_env.compare import endings, thresholds, tokens
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.thresholds import Threshold
from bisect_env.errors import UsageError
from bisect_env.report.bundle.dossier import Dossier, Seen
from bisect_env.report.bundle.script import comparisons
from bisect_env.report.bundle.script.check import Check

_CONDITIONS = {
    "is nan": "math.isnan(value)",
    "is inf": "math.isinf(value)",
    "is not finite": "not math.isfinite(value)",
}
_MISS_CHANCE = 0.001
_MOST_ATTEMPTS = 500


def attempts(dossier: Dossier) -> int:
    rate = min(dossier.exhibit.rate, 0.5) if dossier.exhibit.symptom == "unstable" else dossier.exhibit.rate
    if rate >= 1:
        return 1
    return min(_MOST_ATTEMPTS, math.ceil(math.log(_MISS_CHANCE) / math.log(1 - max(rate, 0.001))))


def choose(dossier: Dossier) -> Check:
    symptom = dossier.exhibit.symptom
    if symptom in ("crash", "hang", "exit", "error"):
        return _tests(dossier) or _ending(dossier)
    if symptom == "metric":
        return _cost(dossier)
    found = _threshold(dossier) if symptom == "values" else None
    if found := found or comparisons.best(dossier):
        return found
    raise UsageError("the results do not hold two runs that show the difference", "Run the search again.")


def _tests(dossier: Dossier) -> Check | None:
    """Others may fail on both sides."""
    named = dossier.boundary.tests if dossier.boundary else ()
    for leg, seen in enumerate(dossier.bad.runs):
        failing = [each.name for each in seen.run.tests if each.raised and (each.name in named or not named)]
        passing = [each for each in failing if not (dossier.good and _fails(dossier.good.runs[leg], each))]
        if passing:
            return Check("ending", "tests", leg, tests=tuple(passing[:20]), with_stderr=True)
    return None


def _fails(seen: Seen, test: str) -> bool:
    return any(each.name == test and each.raised for each in seen.run.tests)


def _threshold(dossier: Dossier) -> Check | None:
    """The first --bad-if that the bad side meets."""
    for text in dossier.settings.get("bad-if", ()):
        try:
            threshold = thresholds.parse(str(text))
        except ValueError:
            continue
        for leg, seen in enumerate(dossier.bad.runs):
            if check := _met(threshold, Check("limit", "output", leg, condition=_in_python(threshold)), seen):
                return check
    return None


def _in_python(threshold: Threshold) -> str:
    if threshold.limit is None:
        return _CONDITIONS[threshold.operator]
    limit = repr(threshold.limit) if math.isfinite(threshold.limit) else f"float('{threshold.limit}')"
    return f"value {threshold.operator} {limit}" + " or math.isnan(value)" * (threshold.operator[0] in "<>")


def _met(threshold: Threshold, check: Check, seen: Seen) -> Check | None:
    values = seen.value(threshold.subject)
    if values is not None and not isinstance(values, str) and values.size:
        numbers = values.real.ravel() if threshold.limit is None else values.real.ravel()[-1:]
        named = comparisons.of_output(check, seen, threshold.subject)
        return named if any(threshold.is_met(float(each)) for each in numbers) else None
    printed = replace(check, source="stdout", reader="number", pattern=threshold.subject)
    texts = [(printed, seen.text("stdout")), (replace(printed, with_stderr=True), seen.text("stderr"))]
    logs = (each for each in seen.run.outputs if each.file and each.dtype == "text")
    texts += [(replace(printed, source="file", name=each.file), str(seen.value(each.name))) for each in logs]
    for found, text in texts if threshold.pattern else ():
        if threshold.pattern and (
            number := thresholds.last_number(threshold.pattern, tokens.plain(text).replace("\r", "\n"))
        ):
            return found if threshold.is_met(number[0]) else None
    return None


def _ending(dossier: Dossier) -> Check:
    kinds = [endings.ending(each.run, "").kind for each in dossier.bad.runs]
    leg = next((at for at, kind in enumerate(kinds) if kind == dossier.exhibit.symptom), 0)
    run = dossier.bad.runs[leg].run
    if run.timed_out:
        return Check("ending", "hang", leg)
    if run.signal is not None:
        return Check("ending", "status", leg, condition=f"status in (-{run.signal}, {128 + run.signal})")
    if run.raised:
        # Up to where two raisings of one error may differ.
        sign = re.split(r"\d|[<~\[]|(?<!\w)/", endings.headline(run.raised).partition(": ")[2])[0][:80].rstrip()
        sign = f"{run.raised.type}: {sign}" if sign and not dossier.case.probe.command else run.raised.type
        return Check("ending", "status", leg, condition="status != 0", sign=sign, with_stderr=True)
    return Check("ending", "status", leg, condition=f"status == {run.exit_code}")


def _cost(dossier: Dossier) -> Check:
    high, low = dossier.bad.side.costs, dossier.good.side.costs if dossier.good else ()
    if not high or len(high) != len(low):
        raise UsageError("the results do not hold both sides' costs", "Run the search again.")
    leg = max(range(len(high)), key=lambda at: high[at] / low[at] if low[at] else math.inf)
    limit = math.sqrt(high[leg] * low[leg]) or high[leg] / 2
    metric = str(dossier.settings.get("metric"))
    check = Check("limit", "stdout", leg, condition=f"value > {limit:.3g}", is_cost=True, parts=high[leg] > low[leg])
    if metric in ("time", "memory"):
        return replace(check, source="time" if metric == "time" else "memory")
    if dossier.bad.runs[leg].output(metric) or not Criteria(metric=metric).metric_pattern:
        return comparisons.of_output(check, dossier.bad.runs[leg], metric)
    return replace(check, reader="number", pattern=metric)
