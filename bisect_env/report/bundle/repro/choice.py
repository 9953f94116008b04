"""Chooses repro.py's check for each symptom."""

import math
import re
from dataclasses import replace

from bisect_env.compare import endings, patterns, thresholds
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.thresholds import Threshold
from bisect_env.errors import UsageError
from bisect_env.report.bundle.fault import SavedFault
from bisect_env.report.bundle.repro import comparisons
from bisect_env.report.bundle.repro.check import Check
from bisect_env.report.saved_run import SavedRun

_CONDITIONS = {
    "is nan": "math.isnan(value)",
    "is inf": "math.isinf(value)",
    "is not finite": "not math.isfinite(value)",
}
_MISS_CHANCE = 0.001
_MOST_ATTEMPTS = 500
_MOST_TESTS = 20


def attempts(fault: SavedFault) -> int:
    """How often repro.py must try, for a flaky fault not to be missed."""
    rate = min(fault.reproduction.rate, 0.5) if fault.reproduction.symptom == "unstable" else fault.reproduction.rate
    if rate >= 1:
        return 1
    return min(_MOST_ATTEMPTS, math.ceil(math.log(_MISS_CHANCE) / math.log(1 - max(rate, 0.001))))


def choose(fault: SavedFault) -> Check:
    symptom = fault.reproduction.symptom
    if symptom in ("crash", "hang", "exit", "error"):
        return _failing_tests(fault) or _ending(fault)
    if symptom == "metric":
        return _cost(fault)
    if symptom == "values" and (check := _bad_if(fault)):
        return check
    if check := comparisons.best(fault):
        return check
    raise UsageError("the results do not hold two runs that show the difference", "Run the search again.")


def _failing_tests(fault: SavedFault) -> Check | None:
    """Checks only the tests that fail on the bad side alone, so that the good side passes."""
    named = fault.boundary.tests if fault.boundary else ()
    for mode, run in enumerate(fault.bad.runs):
        on_the_good_side = _failures(fault.good.runs[mode]) if fault.good else []
        tests = [name for name in _failures(run) if (name in named or not named) and name not in on_the_good_side]
        if tests:
            return Check("ending", "tests", mode, tests=tuple(tests[:_MOST_TESTS]), with_stderr=True)
    return None


def _failures(run: SavedRun) -> list[str]:
    return [test.name for test in run.record.tests if test.raised]


def _ending(fault: SavedFault) -> Check:
    kinds = [endings.ending(run.record, "").kind for run in fault.bad.runs]
    mode = kinds.index(fault.reproduction.symptom) if fault.reproduction.symptom in kinds else 0
    record = fault.bad.runs[mode].record
    if record.timed_out:
        return Check("ending", "hang", mode)
    if record.signal is not None:
        return Check("ending", "status", mode, condition=f"status in (-{record.signal}, {128 + record.signal})")
    if raised := record.raised:
        # The message up to its first number, address or path, which may differ the next time.
        message = fault.disclosure.quote(endings.headline(raised).partition(": ")[2])
        start = re.split(r"\d|[<~\[*]|(?<!\w)/", message)[0][:80].rstrip()
        text = f"{raised.type}: {start}" if start and not fault.case.probe.command else raised.type
        return Check("ending", "status", mode, condition="status != 0", error_text=text, with_stderr=True)
    return Check("ending", "status", mode, condition=f"status == {record.exit_code}")


def _cost(fault: SavedFault) -> Check:
    """On the mode where the sides differ most, with the limit at the geometric mean of their costs."""
    high, low = fault.bad.costs, fault.good.costs if fault.good else ()
    if not high or len(high) != len(low):
        raise UsageError("the results do not hold both sides' costs", "Run the search again.")
    mode = max(range(len(high)), key=lambda at: high[at] / low[at] if low[at] else math.inf)
    limit = math.sqrt(high[mode] * low[mode]) or high[mode] / 2
    condition, metric, run = f"value > {limit:.3g}", str(fault.settings.get("metric")), fault.bad.runs[mode]
    check = Check("limit", "stdout", mode, condition=condition, is_cost=True, separates=high[mode] > low[mode])
    if metric in ("time", "memory"):
        return replace(check, source="time" if metric == "time" else "memory")
    if run.output(metric) or not Criteria(metric=metric).metric_pattern:
        return _on_numbers(check, run, metric)
    return replace(check, reader="number", pattern=metric)


def _bad_if(fault: SavedFault) -> Check | None:
    """The first --bad-if that the bad side meets."""
    for text in fault.settings.get("bad-if", ()):
        try:
            threshold = thresholds.parse(str(text))
        except ValueError:
            continue
        for mode, run in enumerate(fault.bad.runs):
            if check := _if_met(threshold, Check("limit", "output", mode, condition=_in_python(threshold)), run):
                return check
    return None


def _in_python(threshold: Threshold) -> str:
    if threshold.limit is None:
        return _CONDITIONS[threshold.operator]
    limit = repr(threshold.limit) if math.isfinite(threshold.limit) else f"float('{threshold.limit}')"
    comparison = f"value {threshold.operator} {limit}"
    return f"{comparison} or math.isnan(value)" if threshold.operator[0] in "<>" else comparison


def _if_met(threshold: Threshold, check: Check, run: SavedRun) -> Check | None:
    """`check`, reading the number from where the search did: an output, stdout, stderr or else a text file."""
    values = run.value(threshold.subject)
    if values is not None and not isinstance(values, str) and values.size:
        numbers = values.real.ravel() if threshold.limit is None else values.real.ravel()[-1:]
        is_met = any(threshold.is_met(float(each)) for each in numbers)
        return _on_numbers(check, run, threshold.subject) if is_met else None
    if (pattern := threshold.pattern) is None:
        return None
    printed = replace(check, source="stdout", reader="number", pattern=threshold.subject)
    candidates = [(printed, run.text("stdout")), (replace(printed, source="stderr"), run.text("stderr"))]
    for name in dict.fromkeys(output.file for output in run.record.outputs):
        if name and not name.lower().endswith((".npy", ".npz")):
            candidates.append((replace(printed, source="file", name=name), run.written_text(name)))
    for candidate, text in candidates:
        if number := thresholds.last_number(pattern, patterns.plain(text).replace("\r", "\n")):
            return candidate if threshold.is_met(number[0]) else None
    return None


def _on_numbers(check: Check, run: SavedRun, name: str) -> Check:
    """Format 1 made one output of all the numbers of a long text."""
    check = comparisons.on_output(check, run, name)
    if check.reader == "text":
        raise UsageError(
            f"repro.py cannot read {name}, which is every number of a long text",
            "Run the search again with a pattern for the one number, such as 'loss: (\\S+)'.",
        )
    return check
