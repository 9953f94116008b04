"""Looks among the numbers that are left out, as varying on every version, for one that jumps at some release.

A loss that jitters on a GPU looks like a timing, and a timing can jump too. So a jump is never a boundary, only a
reason to doubt that nothing changed.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from bisect_env.compare import printed, tokens
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.masks import STEADY_RUNS
from bisect_env.compare.results import STDOUT, Mask, Results, array, is_long_text
from bisect_env.compare.tokens import Place, Printed
from bisect_env.model.run import Run, Sample

RESULT_SPREADS = 10
"""How far a number with the name of a result must move, in units of its range over the runs of one version."""
UNKNOWN_SPREADS = 100
"""The same for any other number. A timing that varies by 1% may double."""
_SMALLEST_STEP = 1e-3
"""As a share of the number. A clock moves by less between one day's runs and the next's."""
_ELEMENTS = 64
"""Of an array, this many are looked at, evenly spaced."""

_RESULT = r"loss|acc|accuracy|err|error|score|perplexity|ppl|reward|auc|f1|r2|mse|rmse|mae|norm|diff|result"
_COST = (
    r"time|timing|runtime|elapsed|took|duration|latency|seconds|secs?|ms|eta|speed|speedup|throughput|fps|[gt]?flops|"
    r"mem|memory|rss|v?ram|bytes|[kmg]i?b|allocated|pid"
)
_KIND = re.compile(rf"(?i)(?<![a-z])(?:(?P<result>{_RESULT})|{_COST})(?:e?s)?(?![a-z])")
_UNIT = re.compile(r"(?i)[kmg]i?b|bytes|[nuµm]?s|secs?|seconds|fps|[gt]?flops")


class _Number(NamedTuple):
    name: str
    spreads: int
    values: list[float]


_Numbers = Mapping[Hashable, _Number]


@dataclass(frozen=True)
class Jump:
    name: str
    ranges: Mapping[int, tuple[float, float]]
    """The lowest and the highest value, on each of two versions by position."""
    wanted: tuple[int, ...] = ()
    """A version with too few runs to trust its range. Until there is none, the jump may be chance."""

    def in_words(self, label: Callable[[int], str]) -> str:
        older, newer = (f"{low:.6g} to {high:.6g} on {label(at)}" for at, (low, high) in sorted(self.ranges.items()))
        return (
            f"{self.name} is {older} and {newer}, but it varies from run to run, as a "
            "timing does, and so was not compared. If it is a result, judge it with --bad-if or an --rtol above its "
            "jitter. If it is a cost, name it with --metric, or leave it out with --ignore"
        )


class Finder:
    """It is asked after every step of a search, so it caches each run's numbers."""

    def __init__(self, results: Results, criteria: Criteria, read: Read) -> None:
        self._results, self._criteria, self._read = results, criteria, read
        self._mask = Mask()
        self._cache: dict[int, dict[Hashable, tuple[str, int, float]]] = {}

    def find(self, samples: Mapping[int, Sequence[Sample]], mask: Mask) -> Jump | None:
        """Each version is held to the ranges of the two ends. `mask` holds what varies."""
        if mask != self._mask:
            self._mask, self._cache = mask, {}
        if not mask or self._criteria.bad_if or self._criteria.check not in (None, "values", "devices", "variants"):
            return None
        legs = samples[min(samples)][0].legs
        for index, leg in enumerate(legs):
            if index == 0 and not self._criteria.watches("values"):
                continue
            numbers = {at: self._of_runs([each.runs[index] for each in some]) for at, some in samples.items()}
            if jump := _first_jump(numbers, samples, f" ({leg.label})" if len(legs) > 1 else ""):
                return jump
        return None

    def _of_runs(self, runs: Sequence[Run]) -> _Numbers:
        found: dict[Hashable, _Number] = {}
        for run in runs:
            identity = self._results.identity(run)
            if identity not in self._cache:
                self._cache[identity] = dict(self._of_run(run))
            for key, (name, spreads, value) in self._cache[identity].items():
                found.setdefault(key, _Number(name, spreads, [])).values.append(value)
        return found

    def _of_run(self, run: Run) -> Iterator[tuple[Hashable, tuple[str, int, float]]]:
        """Each number that is left out and is no cost: a key, its name, how far it must move, and its value."""
        for place, label, value in _in_text(self._results.all_text(run)):
            if (place in self._mask.places) and (spreads := _spreads(label)):
                yield place, (f"`{label}`" if label else f"a number in {STDOUT}", spreads, value)
        for output in run.outputs:
            if output.name not in self._mask.outputs or is_long_text(output) or not _spreads(output.name):
                continue
            values = array(run, output, self._read)
            if output.dtype == "text":
                text = tokens.read(bytes(values).decode(errors="replace"), Criteria(), returned=True)
                for place, label, value in _in_text(text):
                    if spreads := _spreads(f"{output.name} {label}"):
                        yield (output.name, place), (f"`{label or '#'}` in {output.name}", spreads, value)
                continue
            for at in np.linspace(0, values.size - 1, min(values.size, _ELEMENTS), dtype=int).tolist():
                name = f"{output.name}[{at}]" if output.shape else output.name
                yield name, (name, _spreads(output.name), float(values.flat[at].real))


def _in_text(text: Printed) -> Iterator[tuple[Place, str, float]]:
    """Each number with the words before it on its line. Those that a unit of time or size follows are costs."""
    label = printed.Label()
    for token, following in pairwise(chain(text.tokens, [None])):
        assert token
        label.advance(token)
        has_a_unit = following and following.line == token.line and _UNIT.fullmatch(following.text)
        if token.is_number and token.place and not has_a_unit:
            yield token.place, label.words.strip() if label.line == token.line else "", float(token.text)


def _spreads(label: str) -> int:
    """How far a number with this label must move, by its last telling word. 0 for a cost, which may move at will."""
    kinds = list(_KIND.finditer(label))
    if not kinds:
        return UNKNOWN_SPREADS
    return RESULT_SPREADS if kinds[-1]["result"] else 0


def _first_jump(numbers: Mapping[int, _Numbers], samples: Mapping[int, Sequence[Sample]], leg: str) -> Jump | None:
    for end in (min(numbers), max(numbers)):
        for key, own in numbers[end].items():
            low, high = min(own.values), max(own.values)
            far = max(own.spreads * (high - low), _SMALLEST_STEP * abs(high))
            for at, others in numbers.items():
                values = others[key].values if key in others else own.values
                if low < high and (min(values) > high + far or max(values) < low - far):
                    wanted = [each for each in (end, at) if len(samples[each]) < STEADY_RUNS]
                    return Jump(own.name + leg, {end: (low, high), at: (min(values), max(values))}, tuple(wanted[:1]))
    return None
