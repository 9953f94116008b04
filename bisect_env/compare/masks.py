"""Learns from all the runs of a search which parts of the output are no result."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from bisect_env.compare import floors, printed
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.results import MASKABLE, Mask, Results, is_text_file, versions_of
from bisect_env.compare.tokens import Place, Places
from bisect_env.model.finding import Difference
from bisect_env.model.run import Output, Run, Sample

Part = Place | str
"""A place in printed text, or the name of an output."""

STEADY_RUNS = 6
"""Runs that must agree before a version proves that a number is no timing: coarse timings often agree by chance."""
VARYING = "numbers that vary from run to run on every version"


@dataclass(frozen=True)
class Learned:
    mask: Mask
    left_out: frozenset[str]
    """Names of the kinds of output that are not compared."""
    wanted: tuple[int, ...]
    """Versions to run once more before the search is asked."""
    unstable: Mapping[str, Difference] = field(default_factory=dict)
    """Returned arrays that vary from run to run on every version, each with the largest difference seen."""
    nothing_left: bool = False
    """Every number varies from run to run and is left out, so finding no change says nothing."""


@dataclass(frozen=True)
class _Repeats:
    """What the runs of one version say of each other."""

    count: int
    varying: Mapping[Part, Difference | None]
    places: Places
    names: Collection[str]
    """Of the outputs that are no NaN."""

    def steady(self, parts: Iterable[Part]) -> set[Part]:
        return {part for part in parts if part not in self.varying and self._has(part)}

    def _has(self, part: Part) -> bool:
        return (
            part in self.names if isinstance(part, str) else part in self.places and part not in self.places.not_finite
        )


class Learner:
    """It is asked after every step of a search, so it remembers what it has made of each version's runs."""

    def __init__(self, results: Results, criteria: Criteria) -> None:
        self._results = results
        self._criteria = criteria
        self._repeats: dict[tuple[int, ...], _Repeats] = {}
        self._texts: dict[Hashable, tuple[printed.Versions, frozenset[str]]] = {}
        self._versions: dict[int, tuple[Run, printed.Versions, frozenset[str]]] = {}

    def learn(self, samples: Mapping[int, Sequence[Sample]]) -> Learned:
        """`samples` holds each version's that reached their end.

        What varies from run to run is left out only if it does so on every version that ran twice, and both ends
        have. Otherwise it is the very instability that is being looked for.
        """
        if self._criteria.bad_if and all(len(some[0].legs) == 1 for some in samples.values()):
            return Learned(Mask(), frozenset(), ())
        runs = {at: [each.base for each in some] for at, some in samples.items()}
        foreign = [each.runs[0] for some in samples.values() for each in some[0].baseline]
        texts = [self._text(run) for some in (*runs.values(), foreign) for run in some]
        versions = printed.version_places(each for _, each, _ in texts)
        left_out = {name for _, _, names in texts for name in names} | ({"version strings"} if versions else set())
        if not runs or self._criteria.check == "unstable":
            return Learned(Mask(frozenset(versions)), frozenset(left_out), ())
        ends = {min(runs), max(runs)}
        repeats = {at: self._compared(some) for at, some in runs.items() if len(some) > 1 or at in ends}
        return _from_repeats(runs, repeats, versions, left_out, self._results)

    def _text(self, run: Run) -> tuple[Run, printed.Versions, frozenset[str]]:
        if id(run) not in self._versions:  # the entry keeps the run alive, and so its id unique
            key = self._results.identity(run), frozenset(versions_of(run).items())
            if key not in self._texts:
                text = self._results.all_text(run)
                self._texts[key] = printed.Versions(text, versions_of(run)), text.left_out
            self._versions[id(run)] = run, *self._texts[key]
        return self._versions[id(run)]

    def _compared(self, runs: Sequence[Run]) -> _Repeats:
        key = tuple(map(self._results.identity, runs))
        if key not in self._repeats:
            self._repeats.pop(key[:-1], None)
            self._repeats[key] = _compare(runs, self._results, self._criteria)
        return self._repeats[key]


def _from_repeats(
    runs: Mapping[int, Sequence[Run]],
    repeats: Mapping[int, _Repeats],
    versions: set[Place],
    left_out: set[str],
    results: Results,
) -> Learned:
    ends = {min(runs), max(runs)}
    varying, wanted = _varying_everywhere(repeats)
    unstable = _unstable_arrays(varying, repeats.values(), runs)
    if unstable:  # this is a symptom, so each version must show it for itself
        wanted |= {at for at, some in runs.items() if len(some) < 2}
    places = {part for part in varying if isinstance(part, Place)}
    names = {part for part in varying if isinstance(part, str)}
    left_out |= {f"{name}, which varies from run to run on every version" for name in names - unstable.keys()}
    left_out |= {VARYING} if places else set()
    # An array that only jitters still shows a change that is much larger.
    names -= {name for name, largest in unstable.items() if not floors.is_wrong(largest)}
    return Learned(
        Mask(frozenset(versions | places), frozenset(names)),
        frozenset(left_out),
        tuple(sorted(wanted)),
        unstable,
        nothing_left=bool(varying)
        and not unstable
        and not any(_says_more(runs[at][0], varying | versions, results) for at in ends),
    )


def _varying_everywhere(repeats: Mapping[int, _Repeats]) -> tuple[set[Part], set[int]]:
    """Also the versions whose few runs agree on something that varies elsewhere."""
    suspects = {part for each in repeats.values() for part in each.varying}
    if not suspects:
        return set(), set()
    for each in repeats.values():
        if each.count >= STEADY_RUNS:
            suspects -= each.steady(suspects)
    undecided = {at: found for at, each in repeats.items() if (found := each.steady(suspects))}
    return suspects.difference(*undecided.values()), set(undecided)


def _compare(repeats: Sequence[Run], results: Results, criteria: Criteria) -> _Repeats:
    first, *others = {results.identity(run): run for run in repeats}.values()
    varying: dict[Part, Difference | None] = {}
    if others and (arrays := {output.name for output in first.outputs if not is_text_file(output)}):
        found = [each for run in others for each in results.between(first, run, Mask()) if each.kind in MASKABLE]
        varying |= {each.output: each for each in sorted(found, key=_size) if each.exceeds() and each.output in arrays}
    if others:
        varying |= dict.fromkeys(printed.varying_places([results.all_text(run) for run in (first, *others)], criteria))
    return _Repeats(len(repeats), varying, results.all_text(first).places, _names(first, results))


def _names(run: Run, results: Results) -> set[str]:
    return {output.name for output in run.outputs if not (is_text_file(output) or results.is_nan(run, output))}


def _says_more(run: Run, left_out: set[Part], results: Results) -> bool:
    """It has a number or an output that is compared, or a line of words alone."""
    if _names(run, results) - left_out:
        return True
    for _, line in groupby(results.all_text(run).tokens, lambda token: token.line):
        placed = [token for token in line if token.place]
        if not placed or any(token.is_finite and token.place not in left_out for token in placed):
            return True
    return False


def _unstable_arrays(
    varying: Collection[Part], repeats: Collection[_Repeats], runs: Mapping[int, Sequence[Run]]
) -> dict[str, Difference]:
    if not varying:
        return {}
    outputs = {output.name: output for at in (min(runs), max(runs)) for output in runs[at][0].outputs}
    names = [name for name, output in outputs.items() if name in varying and not _could_be_a_timing(output)]
    return {name: max(filter(None, (each.varying.get(name) for each in repeats)), key=_size) for name in names}


def _could_be_a_timing(output: Output) -> bool:
    if output.file and output.dtype in ("float", "int"):  # a column of a table
        return True
    return output.dtype == "text" or (not output.shape and output.dtype in ("float", "int", "float64"))


def _size(difference: Difference) -> float:
    return math.inf if difference.excess is None else difference.excess
