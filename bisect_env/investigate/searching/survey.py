"""Runs the releases that a bisection steps over and that a backport may have made different."""

import contextlib
from collections.abc import Mapping

from packaging.version import Version

from bisect_env.errors import Untestable
from bisect_env.investigate.judging import faults, verdicts
from bisect_env.investigate.searching.axis_search import AxisSearch
from bisect_env.investigate.searching.experiment import run_together, runs_to_clear
from bisect_env.pinning import series


def wanted(search: AxisSearch) -> dict[int, int]:
    """The positions that lack runs, each with the number that it should have."""
    conclusion, evidence = search.conclusion(), search.evidence
    if conclusion.outcome != "found" or search.axis.kind != "package":
        return {}
    statuses = verdicts.statuses_of(evidence, conclusion.edges)
    positions = {Version(cell.value): at for at, cell in enumerate(search.cells)}
    usable = [each for each, at in positions.items() if not (search.cells[at].yanked or at in evidence.untestable)]

    def is_clear(release: Version) -> bool:
        """It lies between tested versions that agree and are not bad."""
        at = positions[release]
        before = max((each for each in statuses if each <= at), default=min(statuses))
        on_an_edge = any(edge.before < at < edge.after for edge in conclusion.edges) and at not in statuses
        return statuses[before] != "bad" and not on_an_edge

    # Where a flaky fault is most likely to be back, one clean run says too little.
    flaky = [faults.fault_at(evidence, edge)[0] for edge in conclusion.edges if edge.flaky]
    after_a_fix = max((runs_to_clear(search, fault) for fault in flaky), default=1)
    needed = dict.fromkeys(series.newest_of_each(usable, is_clear), 1)
    needed |= dict.fromkeys(series.first_after_a_fix(usable, is_clear), after_a_fix)
    return {at: runs for each, runs in needed.items() if len(evidence.samples.get(at := positions[each], ())) < runs}


def run(search: AxisSearch, runs: Mapping[int, int]) -> None:
    """The runs are stored, so a new search of the axis takes them up and goes on from them."""
    sampler, setups = search.sampler, []
    values = ", ".join(search.cells[at].value for at in sorted(runs))
    sampler.watcher.say(f"Checking the nearby release series for backports: {search.axis.name} {values}")
    for at, count in runs.items():
        with contextlib.suppress(Untestable):
            setups.append(((search.label(at), sampler.setup_of(search.cells[at])), count))
    run_together(sampler, setups)
