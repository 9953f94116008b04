"""Why there is no answer, and why a search that saw no change may not say `none`."""

import re
from collections import Counter

from bisect_env.compare import doubts, endings
from bisect_env.compare.wording import describe
from bisect_env.host.textfile import skim
from bisect_env.investigate.judging import outside
from bisect_env.investigate.judging.evidence import Evidence
from bisect_env.investigate.searching.axis_search import AxisSearch
from bisect_env.model.probe import Probe
from bisect_env.model.run import Raised, Run
from bisect_env.search import Doubt
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.trials.output_files import DUMP


def doubt_in_words(search: AxisSearch, doubt: Doubt | None) -> str:
    evidence, goal = search.evidence, search.goal
    if search.stopped:
        return f"{search.stopped} before the search was finished"
    if doubt == Doubt.BAD_NOT_REPRODUCED and goal.bad is not None:
        bad = search.label(goal.bad)
        if goal.bad in evidence.untestable:
            return f"{bad} was called bad and cannot be tested ({evidence.untestable[goal.bad]})"
        denial = f"{bad} was called bad, but in {len(evidence.tested[goal.bad])} runs it showed no fault"
        return "; ".join(filter(None, [denial, _judges_doubt(search)]))
    if doubt == Doubt.GOOD_UNTESTABLE and goal.good is not None:
        why = evidence.untestable[goal.good]
        return f"{search.label(goal.good)} was called good and cannot be tested ({why}), and nothing else is known good"
    if doubt == Doubt.TOO_NOISY:
        return "the result varies from run to run too much, or too rarely, to place a change"
    reasons = Counter([*evidence.untestable.values(), *(cell.excluded for cell in search.axis.cells if cell.excluded)])
    why = f" ({reasons.most_common(1)[0][0]})" if reasons else ""
    return f"{'only one' if evidence.tested else 'no'} version of {search.axis.name} could be tested{why}"


def broken_in_words(search: AxisSearch, raised: Raised) -> str:
    cure = "; name the package that provides it with --with" if raised.type == "ModuleNotFoundError" else ""
    cure += "; to let it write there, name the folder with --writable" * ("--writable" in raised.traceback)
    tried = len(search.evidence.samples)
    if raised.type == endings.NOTHING_TO_JUDGE:
        return f"on all {tried} versions tried, {raised.message}"
    return f"the probe fails in the same way on all {tried} versions tried ({endings.headline(raised)}){cure}"


def why_not_none(search: AxisSearch, probe: Probe) -> str | None:
    """The search saw no change. What would keep that from meaning that there is none?"""
    evidence = search.evidence
    judge, noise = evidence.judge, evidence.judgement.noise
    first, last = (evidence.usual(at).sample for at in (min(evidence.tested), max(evidence.tested)))
    oldest, newest = first.base, last.base
    criteria, can_fail = judge.criteria, probe.can_fail or bool(newest.tests)
    judges_itself = can_fail or newest.reference or criteria.bad_if or criteria.baseline
    if len(evidence.tested) == 1 and not (judges_itself or len(last.modes) > 1):
        return "only one version was tested, and there is nothing to compare it with"
    if (
        doubt := _judges_doubt(search)
        or _not_compared(evidence, newest)
        or outside.saved_result(evidence.tested_runs(), probe)
    ):
        return doubt
    if criteria.metric is None and not can_fail and not criteria.bad_if:
        if not doubts.is_anything_compared(judge.table, noise, evidence.finished_runs):
            if noise.with_role(*doubts.VARYING):
                return "every number that the probe gives varies from run to run: seed it, or name a cost with --metric"
            left = " that is compared" if noise.columns or criteria.match or criteria.ignore else ""
            return f"the probe prints nothing{left}, returns nothing, and has no assertion or exit"
        if not newest.has_returned and newest.truncated and criteria.watches("values"):
            return "the probe prints so much that only the start and the end were compared, and they show no change"
    if criteria.compares_versions and not newest.reference:
        drift = evidence.first_difference(oldest, newest)
        if drift:
            return f"the ends differ, but by small steps, none of which passes the tolerance: {describe(drift)}"
    return None


def _judges_doubt(search: AxisSearch) -> str | None:
    evidence, judge = search.evidence, search.evidence.judge
    runs = (
        evidence.finished_runs
        if judge.criteria.compares_versions or judge.criteria.check in ("devices", "variants")
        else {}
    )
    found = doubts.about(judge.table, evidence.judgement.noise, runs, search.label) if runs else iter(())
    return evidence.judgement.doubt or next(found, None)


def _not_compared(evidence: Evidence, newest: Run) -> str | None:
    """Something that the user asked to have compared, and that was not."""
    criteria = evidence.judge.criteria
    if evidence.judge.counterparts.drawn and (criteria.check == "devices" or criteria.baseline):
        return "the random stream differs between the devices or machines, so what follows from it cannot be compared"
    if criteria.keeps_files and criteria.watches("values") and not criteria.bad_if:
        if newest.not_kept:
            return f"{newest.not_kept[0]} is past the limits of --output, and the rest shows no change"
        compared = {each.file for each in newest.outputs}
        if unread := [
            each.name for each in newest.kept if each.name not in compared and not DUMP.search(each.name.lower())
        ]:
            return f"{unread[0]} is too large or of a kind that cannot be compared, and the rest shows no change"
        if not newest.kept:
            return "the probe wrote no file that --output matches"
    return None


def why_one_gpu_is_too_few(probe: Probe, settings: Settings, catalog: Catalog) -> str | None:
    """Such a probe often skips its work, or does it on one device, and then shows nothing on any version."""
    if settings.gpus or settings.device == "cpu":
        return None
    words = " ".join([*probe.command, *probe.args, *(f"{name}={value}" for name, value in settings.env.items())])
    own = [name for name in probe.files if name.endswith((".py", ".sh")) and (name == probe.script or name in words)]
    text = "\n".join([words, *(skim(probe.files[name]) for name in own)])
    for pattern in catalog.several_gpus:
        if sign := re.search(pattern, re.sub(r"(?m)^\s*#.*", "", text)):
            remedy = "say how many with --gpus, or pass --device cpu"
            return f"nothing changed, but the probe seems to need several GPUs ({sign[0]}): {remedy}"
    return None
