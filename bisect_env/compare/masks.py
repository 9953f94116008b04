"""Learns from all the runs of a search which parts of the output to ignore: versions, and numbers such as timings.

What varies from run to run is ignored only if it does so on both ends and on every other version that ran twice.
Otherwise it is the very instability that is being looked for.
"""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from bisect_env.compare import floors, printed, versions
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.results import MASKABLE, Mask, Results, is_text_file
from bisect_env.compare.tokens import Place, Places, Printed, Token
from bisect_env.model.finding import Difference
from bisect_env.model.run import Output, Run, Sample

Part = Place | str
"""A place in printed text, or the name of an output."""
Column = tuple[str, int]
"""The shape of a line, and a number's place in it."""
_Runs = Mapping[int, Sequence[Run]]

STEADY_RUNS = 6
"""Runs that must agree before a version proves that a number is no timing: coarse timings often agree by chance."""
_PRECISE_DIGITS = 4
VARYING = "numbers that vary from run to run on every version"


@dataclass(frozen=True)
class Learned:
    mask: Mask
    left_out: frozenset[str] = frozenset()
    """In words, the kinds of output that are not compared."""
    wanted: frozenset[int] = frozenset()
    """Versions that must run once more before the mask can be trusted."""
    unstable: Mapping[str, Difference] = field(default_factory=dict)
    """Returned arrays that vary from run to run on every version, each with the largest difference seen."""
    nothing_left: bool = False
    """Every number varies from run to run and is left out, so finding no change says nothing."""


@dataclass(frozen=True)
class _Text:
    """What is remembered of a run's text, which may be too long to keep."""

    versions: versions.PrintedVersions
    left_out: frozenset[str]


@dataclass(frozen=True)
class _Repeats:
    """How the runs of one version differ among themselves."""

    count: int
    varying: Mapping[Part, Difference | None]
    """An output has its largest difference."""
    places: Places
    outputs: Collection[str]
    """Those that are no NaN."""
    noisy_columns: Collection[Column]

    def steady(self, parts: Iterable[Part]) -> set[Part]:
        """Those that this version has, and that do not vary."""
        return {part for part in parts if part not in self.varying and self._is_proof(part)}

    def _is_proof(self, part: Part) -> bool:
        """In a log whose jitter grows from nothing, some rows are steady on one version and not on the next."""
        if isinstance(part, str):
            return part in self.outputs
        is_finite = part in self.places and part not in self.places.not_finite
        return is_finite and (part.shape, part.column) not in self.noisy_columns


class Learner:
    """It is asked after every step of a search, so it caches what it finds in each version's runs."""

    def __init__(self, results: Results, criteria: Criteria) -> None:
        self._results = results
        self._criteria = criteria
        self._repeats: dict[tuple[int, ...], _Repeats] = {}
        self._text_by_content: dict[Hashable, _Text] = {}
        self._text_by_run: dict[int, tuple[Run, _Text]] = {}

    def learn(self, samples: Mapping[int, Sequence[Sample]]) -> Learned:
        """`samples` holds, for each version, those that reached their end."""
        if self._criteria.bad_if and all(len(some[0].legs) == 1 for some in samples.values()):
            return Learned(Mask())  # no two runs are compared
        runs = {at: [each.base for each in some] for at, some in samples.items()}
        of_baseline = [each.runs[0] for some in samples.values() for each in some[0].baseline]
        texts = [self._text(run) for some in (*runs.values(), of_baseline) for run in some]
        version_places = frozenset(versions.common_places([text.versions for text in texts]))
        left_out = {kind for text in texts for kind in text.left_out}
        if version_places:
            left_out.add("version strings")
        learned = Learned(Mask(version_places), frozenset(left_out))
        return self._with_varying(learned, runs) if runs and self._criteria.check != "unstable" else learned

    def _with_varying(self, learned: Learned, runs: _Runs) -> Learned:
        ends = min(runs), max(runs)
        repeats = {at: self._repeats_of(some) for at, some in runs.items() if len(some) > 1 or at in ends}
        varying, wanted = _varying_everywhere(repeats)
        if not varying:
            return Learned(learned.mask, learned.left_out, frozenset(wanted))
        at_the_ends = [runs[at][0] for at in ends]
        unstable = _unstable_arrays(varying, repeats.values(), at_the_ends)
        if unstable:  # this is a symptom, so each version must show it for itself
            wanted |= {at for at, some in runs.items() if len(some) < 2}
        places = frozenset(part for part in varying if isinstance(part, Place))
        names = frozenset(part for part in varying if isinstance(part, str))
        left_out = {f"{name}, which varies from run to run on every version" for name in names - unstable.keys()}
        if places:
            left_out.add(VARYING)
        # An array that only jitters still shows a change that is much larger.
        jittering = {name for name, largest in unstable.items() if not floors.is_wrong(largest)}
        ignored = varying | learned.mask.places
        return Learned(
            mask=learned.mask | Mask(places, names - jittering),
            left_out=learned.left_out | left_out,
            wanted=frozenset(wanted),
            unstable=unstable,
            nothing_left=not (unstable or any(self._has_more_than(ignored, run) for run in at_the_ends)),
        )

    def _text(self, run: Run) -> _Text:
        if id(run) not in self._text_by_run:  # the entry keeps the run alive, and so its id unique
            key = self._results.identity(run), frozenset(versions.of_run(run).items())
            if key not in self._text_by_content:
                text = self._results.all_text(run)
                self._text_by_content[key] = _Text(versions.PrintedVersions(text, run), text.left_out)
            self._text_by_run[id(run)] = run, self._text_by_content[key]
        return self._text_by_run[id(run)][1]

    def _repeats_of(self, runs: Sequence[Run]) -> _Repeats:
        key = tuple(map(self._results.identity, runs))
        if key not in self._repeats:
            self._repeats.pop(key[:-1], None)  # this version's entry from before its latest run
            first, *others = dict(zip(key, runs, strict=True)).values()
            varying = self._varying(first, others) if others else {}
            places = self._results.all_text(first).places
            noisy = _noisy_columns(part for part in varying if isinstance(part, Place))
            self._repeats[key] = _Repeats(len(runs), varying, places, self._finite_outputs(first), noisy)
        return self._repeats[key]

    def _varying(self, first: Run, others: Sequence[Run]) -> dict[Part, Difference | None]:
        varying: dict[Part, Difference | None] = {}
        if names := {output.name for output in first.outputs if not is_text_file(output)}:
            differences = [each for run in others for each in self._results.between(first, run, Mask())]
            for each in sorted(differences, key=_size):  # the largest comes last, and stays
                if each.output in names and each.kind in MASKABLE and each.exceeds():
                    varying[each.output] = each
        texts = [self._results.all_text(run) for run in (first, *others)]
        return varying | dict.fromkeys(varying_places(texts, self._criteria))

    def _finite_outputs(self, run: Run) -> set[str]:
        return {each.name for each in run.outputs if not (is_text_file(each) or self._results.is_nan(run, each))}

    def _has_more_than(self, ignored: set[Part], run: Run) -> bool:
        """It has a number or an output that is compared, or a line of words alone."""
        if self._finite_outputs(run) - ignored:
            return True
        for _, line in groupby(self._results.all_text(run).tokens, lambda token: token.line):
            placed = [token for token in line if token.place]
            if not placed or any(token.is_finite and token.place not in ignored for token in placed):
                return True
        return False


def varying_places(repeats: Sequence[Printed], criteria: Criteria) -> set[Place]:
    """Where runs of one version disagree by more than the tolerance."""
    if all(text.scrubbed == repeats[0].scrubbed for text in repeats):
        return set()
    rtol = criteria.rtol_for("float32")
    first: dict[Place, Token] = {}
    varying: set[Place] = set()
    for text in repeats:
        for token in text.tokens:
            if token.place and token.is_finite and _moved(first.setdefault(token.place, token), token, rtol):
                varying.add(token.place)
    # In a table of coarse timings, some rows agree by chance: a column that mostly varies, varies.
    rows = Counter((place.shape, place.column) for place in first)
    columns = {column for column, count in _noisy_columns(varying).items() if count > rows[column] / 2}
    in_columns = (place for place in first if (place.shape, place.column) in columns)
    return varying | {place for place in in_columns if not _is_too_precise_for_chance(first[place])}


def _noisy_columns(varying: Iterable[Place]) -> dict[Column, int]:
    """Those in which several rows vary, each with how many do."""
    moved = Counter((place.shape, place.column) for place in varying)
    return {column: count for column, count in moved.items() if count >= 3}


def _is_too_precise_for_chance(token: Token) -> bool:
    """Then it is a result that only looks like one more row, as when each number has a line to itself."""
    mantissa = token.text.lower().partition("e")[0]
    return token.is_number and "." in mantissa and len(mantissa.replace(".", "").strip("+-0")) >= _PRECISE_DIGITS


def _moved(left: Token, right: Token, rtol: float) -> bool:
    if left.text == right.text or not printed.are_decimals(left, right):
        return left.text != right.text
    one, other = float(left.text), float(right.text)
    # A clock's reading moves by far less than its size, and would hide every other number if it were kept.
    scale = min(max(abs(one), abs(other)), 1e3)
    return not abs(one - other) <= rtol * scale


def _varying_everywhere(repeats: Mapping[int, _Repeats]) -> tuple[set[Part], set[int]]:
    """The parts that vary on every version, and the versions whose few runs agree on one that varies elsewhere."""
    suspects = {part for each in repeats.values() for part in each.varying}
    for each in repeats.values():
        if each.count >= STEADY_RUNS:
            suspects -= each.steady(suspects)
    undecided = {at: steady for at, each in repeats.items() if (steady := each.steady(suspects))}
    return suspects.difference(*undecided.values()), set(undecided)


def _unstable_arrays(
    varying: Collection[Part], repeats: Collection[_Repeats], runs: Iterable[Run]
) -> dict[str, Difference]:
    outputs = {output.name: output for run in runs for output in run.outputs}
    names = [name for name, output in outputs.items() if name in varying and not _could_be_a_timing(output)]
    return {name: max(filter(None, (each.varying.get(name) for each in repeats)), key=_size) for name in names}


def _could_be_a_timing(output: Output) -> bool:
    if output.file and output.dtype in ("float", "int"):  # a column of a table
        return True
    return output.dtype == "text" or (not output.shape and output.dtype in ("float", "int", "float64"))


def _size(difference: Difference) -> float:
    return math.inf if difference.excess is None else difference.excess
