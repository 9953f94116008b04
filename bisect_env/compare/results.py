"""Compares the results of two runs: what `probe()` returned or, failing that, what was printed."""

import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bisect_env.compare import numbers, printed, tokens
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.tokens import Place, Printed
from bisect_env.model.finding import Difference
from bisect_env.model.run import Output, Run

STDOUT = "stdout"
MASKABLE = ("numbers", "text")
"""The kinds of difference that a timing can give. A NaN or another shape counts even in an output that is left out."""
_SAME_TYPES = ({"float", "int"}, {"float", "float64"}, {"int", "int64"}, {"complex", "complex128"})
_SMALL = 1 << 20
_NOTHING = Printed()
_TEXTS_HELD = 4
_COMPARISONS_HELD = 16
_UNDECODED = "backslashreplace"
"""Bytes that are not UTF-8 stay distinct."""


@dataclass(frozen=True)
class Mask:
    """What is left out of a comparison."""

    places: frozenset[Place] = frozenset()
    outputs: frozenset[str] = frozenset()

    def __or__(self, other: "Mask") -> "Mask":
        return Mask(self.places | other.places, self.outputs | other.outputs)

    def __sub__(self, other: "Mask") -> "Mask":
        return Mask(self.places - other.places, self.outputs - other.outputs)

    def __bool__(self) -> bool:
        return bool(self.places or self.outputs)


class Results:
    def __init__(self, criteria: Criteria, read: Read) -> None:
        self._criteria = criteria
        self._read = functools.lru_cache(4)(read)  # one blob holds all of a run's outputs
        self._stdout = functools.lru_cache(_TEXTS_HELD)(self._read_stdout)
        self._identities: dict[Hashable, int] = {}
        self._identified: dict[int, tuple[Run, int]] = {}
        self._recent: dict[Hashable, list[Difference]] = {}
        self._numbers = itertools.count()

    def identity(self, run: Run) -> int:
        """Equal for runs whose results are identical, and cheap to ask for again."""
        if id(run) not in self._identified:  # the entry keeps the run alive, and so its id unique
            key = run.arrays, run.outputs, run.reference, self._prints(run) and run.stdout
            self._identified[id(run)] = run, self._identities.setdefault(key, next(self._numbers))
        return self._identified[id(run)][1]

    def printed(self, run: Run) -> Printed:
        """Its stdout, if that is part of its result."""
        if not self._prints(run):
            return _NOTHING
        return self._stdout(run.stdout, run.truncated, run.facts.get("python_build"), run.facts.get("platform"))

    def all_text(self, run: Run) -> Printed:
        """What it printed, and the text files that it wrote."""
        return tokens.joined([self.printed(run), *self._text_files(run).values()])

    def between(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool = False) -> list[Difference]:
        """Every output that is not identical, in order of computation."""
        key = self.identity(expected), self.identity(actual), mask, hide_devices
        if key not in self._recent:
            self._recent[key] = list(self.each_between(expected, actual, mask, hide_devices))
            if len(self._recent) > _COMPARISONS_HELD:
                del self._recent[next(iter(self._recent))]
        return self._recent[key]

    def each_between(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool = False) -> Iterator[Difference]:
        if self.identity(expected) != self.identity(actual):
            found = self._compare(expected, actual, mask, hide_devices)
            yield from (each for each in found if not (each.output in mask.outputs and each.kind in MASKABLE))

    def _prints(self, run: Run) -> bool:
        """pytest's text is no result, though `--match` can pick a test's own out of it."""
        return not run.has_returned and (not run.sessions or self._criteria.match is not None)

    def _read_stdout(self, blob: str, truncated: bool, python_build: str | None, platform: str | None) -> Printed:
        text = bytes(self._read(blob)).decode(errors=_UNDECODED)
        text = text.replace(python_build or "\0", "<python_build>").replace(platform or "\0", "<platform>")
        return tokens.read(text, self._criteria, truncated=truncated)

    def _text_files(self, run: Run) -> dict[str, Printed]:
        rules = Criteria(ignore=self._criteria.ignore)
        texts = {each.name: bytes(array(run, each, self._read)) for each in run.outputs if is_text_file(each)}
        return {name: tokens.read(data.decode(errors=_UNDECODED), rules, file=name) for name, data in texts.items()}

    def _compare(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool) -> Iterator[Difference]:
        yield from self._returned(expected, actual, hide_devices)
        left, right = ({**self._text_files(run), STDOUT: self.printed(run)} for run in (expected, actual))
        for name in left:
            if name in right and left[name].scrubbed != right[name].scrubbed:
                sides = (side[name].without_devices() if hide_devices else side[name] for side in (left, right))
                own, integers = self._criteria.for_output(name), self._criteria.has_its_own(name)
                if found := printed.compare(name, next(sides), next(sides), own, mask.places, integers=integers):
                    yield found

    def is_nan(self, run: Run, output: Output) -> bool:
        """It is a single number, and not finite."""
        return not output.shape and not np.isfinite(array(run, output, self._read))

    def from_reference(self, run: Run) -> list[Difference]:
        returned = {output.name: output for output in run.outputs}
        pairs = [(wanted, returned[wanted.name]) for wanted in run.reference if wanted.name in returned]
        pairs = [pair for pair in pairs if pair[0].name != self._criteria.metric]
        found = [self._one(run, wanted, run, got, same_dtype=False) for wanted, got in pairs]
        return [difference for difference in found if difference]

    def _returned(self, expected: Run, actual: Run, hide_devices: bool) -> Iterator[Difference]:
        left, right = ({output.name: output for output in run.outputs} for run in (expected, actual))
        for name in left | right:
            if name == self._criteria.metric:
                continue
            if name not in left or name not in right:
                verb = "written" if (left.get(name) or right[name]).file else "returned"
                sides = [verb if name in side else f"not {verb}" for side in (left, right)]
                yield Difference(name, "missing", sides[0], sides[1])
            elif not (is_text_file(left[name]) and is_text_file(right[name])) and (
                found := self._one(
                    expected, left[name], actual, right[name], same_dtype=True, hide_devices=hide_devices
                )
            ):
                yield found

    def _one(
        self, run: Run, wanted: Output, other: Run, got: Output, *, same_dtype: bool, hide_devices: bool = False
    ) -> Difference | None:
        dtypes = {wanted.dtype, got.dtype}
        left, right = array(run, wanted, self._read), array(other, got, self._read)
        if dtypes == {"text"}:
            return self._text(wanted.name, hide_devices, (run, bytes(left)), (other, bytes(right)))
        if "text" in dtypes or (same_dtype and len(dtypes) > 1 and dtypes not in _SAME_TYPES):
            return Difference(wanted.name, "dtype", wanted.dtype, got.dtype)
        if wanted.shape != got.shape:
            return Difference(wanted.name, "shape", str(wanted.shape), str(got.shape))
        if wanted.storage == got.storage and wanted.size <= _SMALL and left.tobytes() == right.tobytes():
            return None
        inexact = [output.dtype for output, values in [(wanted, left), (got, right)] if values.dtype.kind in "fc"]
        criteria = self._criteria.for_output(wanted.name)
        if not inexact and not self._criteria.has_its_own(wanted.name):
            return numbers.compare_exact(wanted.name, left, right)
        rtol, atol = criteria.rtol_for(*inexact or ["float64"]), criteria.atol or 0.0
        if rtol:
            atol += min(filter(None, (wanted.unit, got.unit)), default=0.0) * (1 + 1e-9)
        if not wanted.shape and not criteria.strict:
            if all(side.dtype.kind == "f" and numbers.is_residue(float(side)) for side in (left, right)):
                return None
            atol = rtol if tokens.names_an_error(wanted.name) else atol
        return numbers.compare_close(wanted.name, left, right, numbers.Tolerance(rtol, atol))

    def _text(self, name: str, hide_devices: bool, *sides: tuple[Run, bytes]) -> Difference | None:
        if sides[0][1] == sides[1][1]:
            return None
        own = self._criteria.for_output(name)
        plain = Criteria(rtol=own.rtol, atol=own.atol)
        texts = [
            (tokens.read(data.decode(errors=_UNDECODED), plain, returned=True), versions_of(run)) for run, data in sides
        ]
        left, right = (text.without_devices() if hide_devices else text for text, _ in texts)
        return printed.compare(
            name, left, right, plain, printed.version_places(itertools.starmap(printed.Versions, texts)), rounded=False
        )


def is_text_file(output: Output) -> bool:
    """Compared as what is printed is."""
    return output.dtype == "text" and output.name == output.file


def versions_of(run: Run) -> dict[str, str]:
    """Also those of the GPU libraries, whose packages change names from one release to the next."""
    return {**run.intended, **run.facts, **run.versions}


def array(run: Run, output: Output, read: Read) -> numbers.Array:
    if not output.size or run.arrays is None:
        return np.zeros(output.shape, output.storage)
    count = output.size // np.dtype(output.storage).itemsize
    return np.frombuffer(read(run.arrays), output.storage, count, output.offset).reshape(output.shape)


def first_beyond(differences: Iterable[Difference], allowance: float = 1.0) -> Difference | None:
    return next((difference for difference in differences if difference.exceeds(allowance)), None)


def worst(differences: Sequence[Difference]) -> float:
    """The largest excess; infinite where nothing is tolerated."""
    return max((np.inf if each.excess is None else each.excess for each in differences), default=0.0)
