"""Checks that the question makes sense: which exceptions count, and whether the probe can show anything at all."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Literal

from bisect_env.compare import endings
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.results import first_beyond
from bisect_env.compare.wording import describe
from bisect_env.investigate.evidence import Evidence
from bisect_env.model.finding import Status
from bisect_env.model.probe import Probe
from bisect_env.model.run import Raised, Run, Sample
from bisect_env.search import Conclusion, Count, Edge, Goal

# An old and a new release that both lack what the probe uses are common, so a library's error needs more witnesses.
_WITNESSES = {"probe": 3, "environment": 3, "library": 5}
_BAD_SIDE: Mapping[tuple[bool, bool], Literal["before", "after"]] = {(True, False): "before", (False, True): "after"}


def stated_errors(samples: Mapping[int, Sequence[Sample]], goal: Goal) -> frozenset[str]:
    """What the bad end raises and the good end does not. A missing package is a fault of the environment."""

    def raised_at(end: int | None) -> set[str]:
        runs = [run for sample in samples.get(-1 if end is None else end, ()) for run in sample.runs]
        raised = [each for run in runs for each in run.exceptions if each.origin != "assertion"]
        return {endings.signature(each) for each in raised if each.type != "ModuleNotFoundError"}

    return frozenset(raised_at(goal.bad) - raised_at(goal.good))


def broken_probe(evidence: Evidence, criteria: Criteria) -> Raised | None:
    readings = [reading for some in evidence.judgement.readings.values() for reading in some]
    raised = [reading.raised for reading in readings if reading.raised]
    if not raised or len(raised) < len(readings) or len(set(map(endings.signature, raised))) > 1:
        return None
    origin = raised[0].origin
    if origin not in _WITNESSES or criteria.check == "error" or (origin == "library" and evidence.tested):
        return None
    enough = min(_WITNESSES[origin], evidence.size - len(evidence.failures))
    return raised[-1] if len(evidence.samples) >= enough else None


def only_errors_differ(evidence: Evidence, conclusion: Conclusion) -> bool:
    """Nothing else changed, while some versions raise and others do not."""
    readings = (reading for some in evidence.judgement.readings.values() for reading in some)
    raising = any(each.untestable and each.raised and each.raised.origin != "environment" for each in readings)
    quiet = conclusion.outcome == "none" or (conclusion.outcome == "inconclusive" and not conclusion.edges)
    return quiet and raising and bool(evidence.tested) and not evidence.errors.signatures


def hidden_edges(evidence: Evidence, edges: Sequence[Edge], statuses: Mapping[int, Status]) -> Iterator[Edge]:
    """Changes of values across a stretch in which the probe does not finish."""
    confidence = min(edge.confidence for edge in edges)
    for older, newer in pairwise(at for at in evidence.tested if evidence.usual(at).finished):
        under_a_fault = any(older < at < newer for at in evidence.tested)
        if under_a_fault and evidence.usual(older).result != evidence.usual(newer).result:
            side = _BAD_SIDE.get((statuses[older] == "bad", statuses[newer] == "bad"))
            before, after = (len(evidence.tested[at]) for at in (older, newer))
            counts = Count(before * (side == "before"), before), Count(after * (side != "before"), after)
            yield Edge(older, newer, side, confidence, count_before=counts[0], count_after=counts[1])


def why_not_none(evidence: Evidence, probe: Probe) -> str | None:
    """The search saw no change. What would keep that from meaning that there is none?"""
    judge, mask = evidence.judge, evidence.judgement.learned.mask
    first, last = (evidence.usual(at).sample for at in (min(evidence.tested), max(evidence.tested)))
    oldest, newest = first.base, last.base
    criteria, can_fail = judge.criteria, probe.can_fail or bool(newest.tests)
    has_a_standard = can_fail or newest.reference or criteria.bad_if or criteria.baseline
    if len(evidence.tested) == 1 and not (has_a_standard or len(last.legs) > 1):
        return "only one version was tested, and there is nothing to compare it with"
    if doubt := evidence.judgement.doubt or _not_compared(evidence, newest):
        return doubt
    if criteria.metric is None and not can_fail and not criteria.bad_if:
        if evidence.judgement.learned.nothing_left:
            return "every number that the probe gives varies from run to run: seed it, or name a cost with --metric"
        if not newest.outputs and all(token.place in mask.places for token in judge.results.printed(newest).tokens):
            left = " that is compared" if judge.results.printed(newest).lines or judge.criteria.match else ""
            return f"the probe prints nothing{left}, returns nothing, and has no assertion or exit"
        if not newest.has_returned and newest.truncated and criteria.watches("values"):
            return "the probe prints so much that only the start and the end were compared, and they show no change"
    if criteria.compares_versions and not newest.reference:
        drift = first_beyond(judge.differences(oldest, newest, mask), evidence.judgement.noise)
        if drift:
            return f"the ends differ, but by small steps, none of which passes the tolerance: {describe(drift)}"
    return None


def _not_compared(evidence: Evidence, newest: Run) -> str | None:
    """Something that the user asked to have compared, and that was not."""
    criteria = evidence.judge.criteria
    if evidence.judge.twins.drawn and (criteria.check == "devices" or criteria.baseline):
        return "the random stream differs between the devices or machines, so what follows from it cannot be compared"
    if criteria.keeps_files and criteria.watches("values") and not criteria.bad_if:
        if newest.not_kept:
            return f"{newest.not_kept[0]} is past the limits of --output, and the rest shows no change"
        varying = evidence.judgement.learned.mask.outputs
        if file := next((each.file for each in newest.outputs if each.name in varying & {f"{each.file}:numbers"}), ""):
            return f"{file} is so long that its numbers are compared as one, and some vary from run to run"
        if not newest.kept:
            return "the probe wrote no file that --output matches"
    return None


def cannot_do_without_the_gpu(samples: Mapping[int, Sequence[Sample]], size: int) -> bool:
    """On every version tried, the probe fails wherever the GPU is hidden from it, and on some not otherwise."""
    pairs = [
        pair for some in samples.values() for sample in some for pair in zip(sample.legs, sample.runs, strict=True)
    ]
    on_cpu, on_gpu = ([run.exit_code for leg, run in pairs if (leg.device == "cpu") == side] for side in (True, False))
    return len(samples) >= min(size, 2) and bool(on_cpu) and 0 not in on_cpu and 0 in on_gpu
