"""Compares the results of two runs: what `probe()` returned or, failing that, what was printed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bisect_env.compare import numbers, printed, tokens
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.tokens import Place, Printed
from bisect_env.model.finding import Difference
from bisect_env.model.run import Output, Run

STDOUT = "stdout"
_PYTHON_NUMBERS = {"float", "int"}


@dataclass(frozen=True)
class Mask:
    """What is left out of a comparison."""

    places: frozenset[Place] = frozenset()
    outputs: frozenset[str] = frozenset()


class Results:
    def __init__(self, criteria: Criteria, read: Read) -> None:
        self._criteria = criteria
        self._read = read
        self._printed: dict[tuple[str, bool], Printed] = {}

    def printed(self, run: Run, hide_devices: bool = False) -> Printed:
        key = run.stdout, hide_devices
        if key not in self._printed:
            text = bytes(self._read(run.stdout)).decode(errors="replace")
            for fact in ("python_build", "platform"):
                text = text.replace(run.facts.get(fact, "\0"), f"<{fact}>")
            self._printed[key] = tokens.read(text, self._criteria, truncated=run.truncated, hide_devices=hide_devices)
        return self._printed[key]

    def between(self, expected: Run, actual: Run, mask: Mask, hide_devices: bool = False) -> list[Difference]:
        """Every output that is not identical, in order of computation."""
        if expected.outputs or actual.outputs:
            if (expected.arrays, expected.outputs) == (actual.arrays, actual.outputs):
                return []
            return list(self._returned(expected, actual, mask.outputs))
        if expected.stdout == actual.stdout:
            return []
        sides = self.printed(expected, hide_devices), self.printed(actual, hide_devices)
        found = printed.compare(STDOUT, *sides, self._criteria, mask.places)
        return [found] if found else []

    def from_reference(self, run: Run) -> list[Difference]:
        returned = {output.name: output for output in run.outputs}
        pairs = [(wanted, returned[wanted.name]) for wanted in run.reference if wanted.name in returned]
        found = [self._one(run, wanted, run, got, same_dtype=False) for wanted, got in pairs]
        return [difference for difference in found if difference]

    def _returned(self, expected: Run, actual: Run, skipped: Collection[str]) -> Iterator[Difference]:
        left, right = ({output.name: output for output in run.outputs} for run in (expected, actual))
        for name in left | right:
            if name in skipped:
                continue
            if name not in left or name not in right:
                sides = ["returned" if name in side else "not returned" for side in (left, right)]
                yield Difference(name, "missing", sides[0], sides[1])
            elif found := self._one(expected, left[name], actual, right[name], same_dtype=True):
                yield found

    def _one(self, run: Run, wanted: Output, other: Run, got: Output, *, same_dtype: bool) -> Difference | None:
        dtypes = {wanted.dtype, got.dtype}
        left, right = array(run, wanted, self._read), array(other, got, self._read)
        if dtypes == {"text"}:
            return self._text(wanted.name, (run, bytes(left)), (other, bytes(right)))
        if "text" in dtypes or (same_dtype and len(dtypes) > 1 and dtypes != _PYTHON_NUMBERS):
            return Difference(wanted.name, "dtype", wanted.dtype, got.dtype)
        if wanted.shape != got.shape:
            return Difference(wanted.name, "shape", str(wanted.shape), str(got.shape))
        inexact = [output.dtype for output, values in [(wanted, left), (got, right)] if values.dtype.kind in "fc"]
        if not inexact:
            return numbers.compare_exact(wanted.name, left, right)
        tolerance = numbers.Tolerance(self._criteria.rtol_for(*inexact), self._criteria.atol or 0.0)
        return numbers.compare_close(wanted.name, left, right, tolerance)

    def _text(self, name: str, *sides: tuple[Run, bytes]) -> Difference | None:
        if sides[0][1] == sides[1][1]:
            return None
        plain = Criteria(rtol=self._criteria.rtol, atol=self._criteria.atol)
        texts = [(tokens.read(data.decode(errors="replace"), plain), run.versions) for run, data in sides]
        return printed.compare(name, texts[0][0], texts[1][0], plain, printed.version_places(texts))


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
