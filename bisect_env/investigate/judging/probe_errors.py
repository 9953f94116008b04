"""Tells the failures that are a symptom from those of the probe itself."""

from collections.abc import Mapping, Sequence

from bisect_env.compare import endings
from bisect_env.investigate.judging.evidence import Evidence
from bisect_env.model.run import Raised, Sample
from bisect_env.search import Conclusion, Goal

# An old and a new release that both lack what the probe uses are common, so a library's error must show on more.
_VERSIONS_TO_BLAME_THE_PROBE = {"probe": 3, "environment": 3, "library": 5}


def stated_errors(samples: Mapping[int, Sequence[Sample]], goal: Goal) -> frozenset[str]:
    """What the bad end raises and the good end does not. A missing package is a fault of the environment."""

    def raised_at(end: int | None) -> set[str]:
        runs = [run for sample in samples.get(-1 if end is None else end, ()) for run in sample.runs]
        raised = [each for run in runs for each in run.exceptions if each.origin != "assertion"]
        return {endings.signature(each) for each in raised if each.type != "ModuleNotFoundError"}

    return frozenset(raised_at(goal.bad) - raised_at(goal.good))


def broken_probe(evidence: Evidence) -> Raised | None:
    """The one exception that every run has raised, once enough versions have shown it."""
    criteria, readings = evidence.judge.criteria, list(evidence.all_readings())
    raised = [reading.raised for reading in readings if reading.raised]
    if not raised or len(raised) < len(readings) or len(set(map(endings.signature, raised))) > 1:
        return None
    origin = raised[0].origin
    is_the_symptom = criteria.check == "error" or (origin == "library" and evidence.tested)
    if is_the_symptom or origin not in _VERSIONS_TO_BLAME_THE_PROBE:
        return None
    enough = min(_VERSIONS_TO_BLAME_THE_PROBE[origin], evidence.size - len(evidence.failures))
    return raised[-1] if len(evidence.samples) >= enough else None


def only_errors_differ(evidence: Evidence, conclusion: Conclusion) -> bool:
    """Nothing else changed, while some versions raise and others do not."""
    readings = evidence.all_readings()
    raising = any(each.untestable and each.raised and each.raised.origin != "environment" for each in readings)
    quiet = conclusion.outcome == "none" or (conclusion.outcome == "inconclusive" and not conclusion.edges)
    return quiet and raising and bool(evidence.tested) and not evidence.errors.signatures


def needs_the_gpu(samples: Mapping[int, Sequence[Sample]], size: int) -> bool:
    """On every version tried, the probe fails wherever the GPU is hidden from it, and on some not otherwise."""
    pairs = [
        pair for some in samples.values() for sample in some for pair in zip(sample.modes, sample.runs, strict=True)
    ]
    on_cpu = [run.exit_code for mode, run in pairs if mode.device == "cpu"]
    on_gpu = [run.exit_code for mode, run in pairs if mode.device != "cpu"]
    return len(samples) >= min(size, 2) and bool(on_cpu) and 0 not in on_cpu and 0 in on_gpu
