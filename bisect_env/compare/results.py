"""Compares the results of two runs: what `probe()` returned or, failing that, what was printed."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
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


@dataclass(frozen=True)
class Mask:
    """What is left out of a comparison."""

    places: frozenset[Place] = frozenset()
    outputs: frozenset[str] = frozenset()


class Results:
    def __init__(self, criteria: Criteria, read: Read) -> None:
        self._criteria = criteria
        self._read = read
        self._printed: dict[str, Printed] = {}
        self._identities: dict[Hashable, int] = {}
        self._identified: dict[int, tuple[Run, int]] = {}
        self._between: dict[Hashable, list[Difference]] = {}

    def identity(self, run: Run) -> int:
        """Equal for runs whose results are identical, and cheap to ask for again."""
        if id(run) not in self._identified:  # the entry keeps the run alive, and so its id unique
            key = (run.arrays, run.outputs, run.reference) if run.outputs else run.stdout
            self._identified[id(run)] = run, self._identities.setdefault(key, len(self._identities))
        return self._identified[id(run)][1]

    def printed(self, run: Run, hide_devices: bool = False) -> Printed:
        if run.stdout not in self._printed:
            text = bytes(self._read(run.stdout)).decode(errors="replace")
            for fact in ("python_build", "platform"):
                text = text.replace(run.facts.get(fact) or "\0", f"<{fact}>")
            self._printed[run.stdout] = tokens.read(text, self._criteria, truncated=run.truncated)
        return self._printed[run.stdout].without_devices() if hide_devices else self._printed[run.stdout]

    def between(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool = False) -> list[Difference]:
        """Every output that is not identical, in order of computation."""
        pair = self.identity(expected), self.identity(actual)
        if pair[0] == pair[1]:
            return []
        key = pair, mask, hide_devices
        if key not in self._between:
            self._between[key] = self._compare(expected, actual, mask, hide_devices)
        return self._between[key]

    def _compare(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool) -> list[Difference]:
        if expected.outputs or actual.outputs:
            return list(self._returned(expected, actual, mask.outputs, hide_devices))
        sides = self.printed(expected, hide_devices), self.printed(actual, hide_devices)
        found = printed.compare(STDOUT, *sides, self._criteria, mask.places)
        return [found] if found else []

    def is_nan(self, run: Run, output: Output) -> bool:
        """It is a single number, and not finite."""
        return not output.shape and not np.isfinite(array(run, output, self._read))

    def from_reference(self, run: Run) -> list[Difference]:
        returned = {output.name: output for output in run.outputs}
        pairs = [(wanted, returned[wanted.name]) for wanted in run.reference if wanted.name in returned]
        pairs = [pair for pair in pairs if pair[0].name != self._criteria.metric]
        found = [self._one(run, wanted, run, got, same_dtype=False) for wanted, got in pairs]
        return [difference for difference in found if difference]

    def _returned(
        self, expected: Run, actual: Run, masked: Collection[str], hide_devices: bool
    ) -> Iterator[Difference]:
        left, right = ({output.name: output for output in run.outputs} for run in (expected, actual))
        for name in left | right:
            if name == self._criteria.metric:
                continue
            if name not in left or name not in right:
                sides = ["returned" if name in side else "not returned" for side in (left, right)]
                yield Difference(name, "missing", sides[0], sides[1])
                continue
            found = self._one(expected, left[name], actual, right[name], same_dtype=True, hide_devices=hide_devices)
            if found and not (name in masked and found.kind in MASKABLE):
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
        inexact = [output.dtype for output, values in [(wanted, left), (got, right)] if values.dtype.kind in "fc"]
        if not inexact:
            return numbers.compare_exact(wanted.name, left, right)
        rtol, atol = self._criteria.rtol_for(*inexact), self._criteria.atol or 0.0
        if not wanted.shape and not self._criteria.strict:
            if all(side.dtype.kind == "f" and numbers.is_residue(float(side)) for side in (left, right)):
                return None
            atol = rtol if tokens.names_an_error(wanted.name) else atol
        return numbers.compare_close(wanted.name, left, right, numbers.Tolerance(rtol, atol))

    def _text(self, name: str, hide_devices: bool, *sides: tuple[Run, bytes]) -> Difference | None:
        if sides[0][1] == sides[1][1]:
            return None
        plain = Criteria(rtol=self._criteria.rtol, atol=self._criteria.atol)
        texts = [
            (tokens.read(data.decode(errors="replace"), plain, returned=True), versions_of(run)) for run, data in sides
        ]
        left, right = (text.without_devices() if hide_devices else text for text, _ in texts)
        return printed.compare(name, left, right, plain, printed.version_places(texts), rounded=False)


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
