"""Compares the results of two runs: what `probe()` returned or, failing that, what was printed."""

import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bisect_env.compare import numbers, printed, rounding, tokens, versions
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.leg_text import LegText
from bisect_env.compare.tokens import Place, Printed
from bisect_env.compare.versions import PrintedVersions
from bisect_env.model.finding import Difference
from bisect_env.model.run import Output, Run

STDOUT = "stdout"
MASKABLE = ("numbers", "text")
"""The kinds of difference that a timing can give. A NaN or another shape counts even in an output that is left out."""
_SAME_TYPES = ({"float", "int"}, {"float", "float64"}, {"int", "int64"}, {"complex", "complex128"})
_SMALL = 1 << 20
"""Up to this many bytes, arrays are first tested for being identical."""
_NOTHING = Printed()
_TEXTS_CACHED = 4
_COMPARISONS_CACHED = 16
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


@dataclass(frozen=True)
class _Loaded:
    """An output, with its values and the run that gave it."""

    run: Run
    output: Output
    values: numbers.Array

    @property
    def text(self) -> str:
        return bytes(self.values).decode(errors=_UNDECODED)

    def tells(self, own: LegText) -> bool:
        """It is a single value that only says which leg this is."""
        if self.output.dtype == "text":
            return own.covers(self.output.name, self.text)
        return not self.output.shape and own.covers(self.output.name, self.values)


class Results:
    def __init__(self, criteria: Criteria, read: Read) -> None:
        self._criteria = criteria
        self._read = functools.lru_cache(4)(read)  # one blob holds all of a run's outputs
        self._stdout = functools.lru_cache(_TEXTS_CACHED)(self._read_stdout)
        self._identities: dict[Hashable, int] = {}
        self._identified: dict[int, tuple[Run, int]] = {}
        self._recent: dict[Hashable, list[Difference]] = {}
        self._next_identity = itertools.count()

    def identity(self, run: Run) -> int:
        """Equal for runs whose results are identical, and cheap to ask for again."""
        if id(run) not in self._identified:  # the entry keeps the run alive, and so its id unique
            key = run.arrays, run.outputs, run.reference, self._has_printed_result(run) and run.stdout
            self._identified[id(run)] = run, self._identities.setdefault(key, next(self._next_identity))
        return self._identified[id(run)][1]

    def printed(self, run: Run) -> Printed:
        """Its stdout, if that is part of its result."""
        if not self._has_printed_result(run):
            return _NOTHING
        return self._stdout(run.stdout, run.truncated, run.facts.get("python_build"), run.facts.get("platform"))

    def all_text(self, run: Run) -> Printed:
        """What it printed, and the text files that it wrote."""
        return tokens.joined([self.printed(run), *self._text_files(run).values()])

    def is_nan(self, run: Run, output: Output) -> bool:
        """It is a single number, and not finite."""
        return not output.shape and not np.isfinite(array(run, output, self._read))

    def between(self, expected: Run, actual: Run, mask: Mask, own: LegText | None = None) -> list[Difference]:
        """Every output that is not identical, in order of computation. Recent answers are cached.

        `own` is what two legs print or return about themselves.
        """
        key = self.identity(expected), self.identity(actual), mask, own
        if key not in self._recent:
            self._recent[key] = list(self.each_between(expected, actual, mask, own))
            if len(self._recent) > _COMPARISONS_CACHED:
                del self._recent[next(iter(self._recent))]
        return self._recent[key]

    def each_between(self, expected: Run, actual: Run, mask: Mask, own: LegText | None = None) -> Iterator[Difference]:
        """As `between`, but lazy and not cached."""
        if self.identity(expected) == self.identity(actual):
            return
        in_outputs = self._compare_outputs(expected, actual, own)
        in_texts = self._compare_texts(expected, actual, mask, own)
        for found in itertools.chain(in_outputs, in_texts):
            if found and not (found.output in mask.outputs and found.kind in MASKABLE):
                yield found

    def from_reference(self, run: Run) -> list[Difference]:
        returned = {output.name: output for output in run.outputs if output.name != self._criteria.metric}
        found = (
            self._compare(self._load(run, wanted), self._load(run, returned[wanted.name]), same_dtype=False)
            for wanted in run.reference
            if wanted.name in returned
        )
        return list(filter(None, found))

    def _has_printed_result(self, run: Run) -> bool:
        """pytest's text is no result, though `--match` can pick a test's own out of it."""
        return not run.has_returned and (not run.sessions or self._criteria.match is not None)

    def _read_stdout(self, blob: str, truncated: bool, python_build: str | None, platform: str | None) -> Printed:
        text = bytes(self._read(blob)).decode(errors=_UNDECODED)
        text = text.replace(python_build or "\0", "<python_build>").replace(platform or "\0", "<platform>")
        return tokens.read(text, self._criteria, truncated=truncated)

    def _text_files(self, run: Run) -> dict[str, Printed]:
        rules = Criteria(ignore=self._criteria.ignore)
        files = (self._load(run, output) for output in run.outputs if is_text_file(output))
        return {file.output.name: tokens.read(file.text, rules, file=file.output.name) for file in files}

    def _load(self, run: Run, output: Output) -> _Loaded:
        return _Loaded(run, output, array(run, output, self._read))

    def _compare_outputs(self, expected: Run, actual: Run, own: LegText | None) -> Iterator[Difference | None]:
        left, right = ({output.name: output for output in run.outputs} for run in (expected, actual))
        for name, output in (left | right).items():
            if name == self._criteria.metric:
                continue
            if name not in left or name not in right:
                verb = "written" if output.file else "returned"
                before, after = (verb if name in side else f"not {verb}" for side in (left, right))
                yield Difference(name, "missing", before, after)
            elif not (is_text_file(left[name]) and is_text_file(right[name])):
                wanted, got = self._load(expected, left[name]), self._load(actual, right[name])
                if not (own and wanted.tells(own) and got.tells(own)):
                    yield self._compare(wanted, got, same_dtype=True, own=own)

    def _compare_texts(
        self, expected: Run, actual: Run, mask: Mask, own: LegText | None
    ) -> Iterator[Difference | None]:
        """The text files that both wrote, and stdout."""
        lefts, rights = ({**self._text_files(run), STDOUT: self.printed(run)} for run in (expected, actual))
        for name, left in lefts.items():
            right = rights.get(name)
            if right is not None and left.scrubbed != right.scrubbed:
                criteria, integers = self._criteria.for_output(name), self._criteria.has_own_tolerance(name)
                if own:
                    left, right = left.without(own.pattern), right.without(own.pattern)
                excused = own.excused if own else ()
                yield printed.compare(name, left, right, criteria, mask.places, integers=integers, excused=excused)

    def _compare(
        self, wanted: _Loaded, got: _Loaded, *, same_dtype: bool, own: LegText | None = None
    ) -> Difference | None:
        left, right = wanted.output, got.output
        dtypes = {left.dtype, right.dtype}
        if dtypes == {"text"}:
            return self._compare_returned_text(wanted, got, own)
        if "text" in dtypes or (same_dtype and len(dtypes) > 1 and dtypes not in _SAME_TYPES):
            return Difference(left.name, "dtype", left.dtype, right.dtype)
        if left.shape != right.shape:
            return Difference(left.name, "shape", str(left.shape), str(right.shape))
        if left.storage == right.storage and left.size <= _SMALL and wanted.values.tobytes() == got.values.tobytes():
            return None
        return self._compare_numbers(wanted, got)

    def _compare_numbers(self, wanted: _Loaded, got: _Loaded) -> Difference | None:
        name, left, right = wanted.output.name, wanted.values, got.values
        inexact = [side.output.dtype for side in (wanted, got) if side.values.dtype.kind in "fc"]
        if not inexact and not self._criteria.has_own_tolerance(name):
            return numbers.compare_exact(name, left, right)
        criteria = self._criteria.for_output(name)
        rtol, atol = criteria.rtol_for(*inexact or ["float64"]), criteria.atol or 0.0
        if rtol:
            atol += printed.finer_unit(wanted.output.unit, got.output.unit)
        if not criteria.strict:
            if not left.shape and all(
                side.dtype.kind == "f" and rounding.is_residue(float(side)) for side in (left, right)
            ):
                return None
            if rounding.names_an_error(name):
                atol = max(atol, _atol_for_errors(left, right, rtol))
        peers = left if self._has_labelled_rows(wanted) else None
        return numbers.compare_close(name, left, right, numbers.Tolerance(rtol, atol, peers=peers))

    def _has_labelled_rows(self, loaded: _Loaded) -> bool:
        """Numbers read from a log, or from a table with a column of words, are of many kinds and share no scale."""
        run, output = loaded.run, loaded.output
        if not output.file or output.dtype not in ("float", "int"):
            return False
        texts = (self._load(run, each).text for each in run.outputs if (each.file, each.dtype) == (output.file, "text"))
        return any(sum(map(str.isalpha, text)) > text.count("#") for text in texts)  # a # stands for a number

    def _compare_returned_text(self, wanted: _Loaded, got: _Loaded, own: LegText | None) -> Difference | None:
        if np.array_equal(wanted.values, got.values):
            return None
        name = wanted.output.name
        chosen = self._criteria.for_output(name)
        criteria = Criteria(rtol=chosen.rtol, atol=chosen.atol)  # --match and --ignore do not apply
        left, right = (tokens.read(side.text, criteria, returned=True) for side in (wanted, got))
        masked = versions.common_places([PrintedVersions(left, wanted.run), PrintedVersions(right, got.run)])
        if own:
            left, right = left.without(own.pattern), right.without(own.pattern)
        return printed.compare(name, left, right, criteria, masked, rounded=False)


def _atol_for_errors(left: numbers.Array, right: numbers.Array, rtol: float) -> float:
    """For an output that is itself an error, such as `max_diff`. Its own size is no scale for it."""
    sizes = numbers.magnitude(left), numbers.magnitude(right)
    if rounding.are_alike(*sizes, rtol):
        return max(rtol, 2 * max(sizes))
    return 0.0 if left.shape else rtol


def is_text_file(output: Output) -> bool:
    """A file of `--output` that is compared in the same way as stdout."""
    return output.dtype == "text" and output.name == output.file


def is_long_text(output: Output) -> bool:
    """All the numbers of a file that is too long to compare word by word."""
    return output.name == f"{output.file}:numbers"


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
