"""Learns from all the runs of a search which parts of the output are no result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bisect_env.compare import printed
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.results import Mask, Results
from bisect_env.compare.tokens import Place
from bisect_env.model.run import Run


@dataclass(frozen=True)
class Learned:
    mask: Mask
    left_out: frozenset[str]
    """Names of the kinds of printed text that are not compared."""
    wanted: tuple[int, ...]
    """Versions to run again before a number that varies can be called a timing or a fault."""


def learn(runs: Mapping[int, Sequence[Run]], results: Results, criteria: Criteria) -> Learned:
    """`runs` holds each version's runs that reached their end.

    What varies from run to run is left out only if it does so on every version that ran twice, and both ends have.
    Otherwise it is the very instability that is being looked for.
    """
    printing = {(run.stdout, at): run for at, some in runs.items() for run in some if not run.outputs}
    texts = [(results.printed(run), run.versions) for run in printing.values()]
    versions = printed.version_places(texts)
    left_out = {name for text, _ in texts for name in text.left_out} | ({"version strings"} if versions else set())

    varying = [_varying(some, results, criteria) for some in runs.values() if len(some) > 1]
    if criteria.check == "unstable" or not any(each.places or each.outputs for each in varying):
        return Learned(Mask(frozenset(versions)), frozenset(left_out), ())
    wanted = tuple(at for at in sorted({min(runs), max(runs)}) if len(runs[at]) < 2)
    places = set() if wanted else set.intersection(*(set(each.places) for each in varying))
    outputs = frozenset() if wanted else frozenset.intersection(*(each.outputs for each in varying))
    if places:
        left_out.add("numbers that vary from run to run on every version")
    return Learned(Mask(frozenset(versions | places), outputs), frozenset(left_out), wanted)


def _varying(repeats: Sequence[Run], results: Results, criteria: Criteria) -> Mask:
    distinct = list({(run.stdout, run.arrays): run for run in repeats}.values())
    if distinct[0].outputs:
        found = (each for run in distinct[1:] for each in results.between(distinct[0], run, Mask()))
        return Mask(outputs=frozenset(each.output for each in found if each.exceeds()))
    places: set[Place] = set()
    if len(distinct) > 1:
        places = printed.varying_places([results.printed(run) for run in distinct], criteria)
    return Mask(frozenset(places))
