"""Judges runs of pytest test by test.

The tests that decide are those that fail on some versions and pass on others. The rest cannot hide them.
"""

import bisect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from bisect_env.compare import endings
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.reading import Failure, Reading
from bisect_env.compare.wording import some_of
from bisect_env.model.finding import Symptom
from bisect_env.model.run import Raised, Sample, Tested


@dataclass(frozen=True)
class Outcomes:
    """How the tests of one sample ended. With several modes, a test has one entry for each."""

    passed: frozenset[str]
    failing: Mapping[str, Failure]
    raising: Mapping[str, Raised]
    """Those with an exception that is no symptom."""
    skipped: frozenset[str]

    def fails(self, test: str) -> bool | None:
        """None if it was not judged. A file name stands for the collection of that file."""
        if test in self.failing:
            return True
        collected = "::" not in test and test not in self.raising and bool(self.passed or self.failing)
        return False if collected or test in self.passed else None


def outcomes(sample: Sample, criteria: Criteria, is_symptom: Callable[[Raised], bool]) -> Outcomes:
    passed, skipped, failing, raising = set(), set(), {}, {}
    for key, test in _by_key(sample).items():
        if test.outcome == "skipped":
            skipped.add(key)
        elif test.raised is None or (test.outcome == "failed" and not criteria.watches("exit")):
            passed.add(key)
        else:
            end = endings.of_exception(test.raised)
            counts = end.kind != "error" or is_symptom(test.raised)
            if end.kind in ("exit", "crash", "error") and criteria.watches(end.kind) and counts:
                failing[key] = Failure(test.name, end.kind, f"{key} fails: {end.detail}", test.raised)
            else:
                raising[key] = test.raised
    return Outcomes(frozenset(passed), failing, raising, frozenset(skipped))


def any_fails_again(sample: Sample, failures: Mapping[str, Failure]) -> bool | None:
    """Whether any of these fails here in the same way. None: no, but not all of them pass."""
    tests = _by_key(sample)
    verdicts = {_fails_again(failure, key, tests) for key, failure in failures.items()}
    if True in verdicts:
        return True
    return None if None in verdicts else False


def _fails_again(failure: Failure, key: str, tests: Mapping[str, Tested]) -> bool | None:
    test = tests.get(key)
    if test is None:
        is_a_collected_file = "::" not in key and tests
        return False if is_a_collected_file else None
    if test.raised is None:
        return False if test.outcome == "passed" else None
    if failure.symptom == "exit":
        return True if test.outcome == "failed" else None
    return True if endings.signature(test.raised) == endings.signature(failure.raised) else None


def _by_key(sample: Sample) -> dict[str, Tested]:
    return {
        f"{test.name} ({mode.label})" if len(sample.modes) > 1 else test.name: test
        for mode, run in zip(sample.modes, sample.runs, strict=True)
        for test in run.tests
    }


class Suite:
    def __init__(self, samples: Sequence[tuple[int, Outcomes]], criteria: Criteria) -> None:
        """`samples` pairs each sample's outcomes with its position, in order."""
        self._samples = samples
        self._judged: dict[str, list[tuple[int, Outcomes]]] = {}
        failing = {test for _, each in samples for test in each.failing}
        raising = {test: raised for _, each in samples for test, raised in each.raising.items()}
        passing = {test for test in failing | raising.keys() if any(each.fails(test) is False for _, each in samples)}
        self._sometimes_raising = (raising.keys() & passing) - failing
        self._sometimes_failing = failing & passing
        # If no test both fails and passes, those that always fail decide, unless an exception may be the change.
        may_be_an_error = criteria.watches("error") and any(
            raising[test].origin != "environment" for test in self._sometimes_raising
        )
        self._deciding = self._sometimes_failing or (set() if may_be_an_error else failing)
        self._set_aside = failing - self._deciding
        self._never_judged = {test: raised for test, raised in raising.items() if test not in passing | failing}

    def marked(self, at: int, reading: Reading, own: Outcomes) -> Reading:
        """`reading` with the deciding tests that fail in it, or untestable if too few of them were judged."""
        if not (own.passed or own.failing):
            return _untestable(reading, own, own.raising, "pytest skipped every test")
        if not self._sometimes_failing and (raising := self._sometimes_raising & own.raising.keys()):
            return _untestable(reading, own, raising)
        lacking = {test for test in self._deciding if own.fails(test) is None}
        around = {test: self._around(at, test) for test in lacking}
        in_doubt = {test for test, sides in around.items() if len({each.fails(test) for each in sides}) > 1}
        if in_doubt or (lacking and lacking == self._deciding):
            return _untestable(reading, own, in_doubt or lacking)
        # A test that was not judged here takes its neighbours' result, so that its absence is no boundary.
        failing = {test: _inferred(sides[0].failing[test]) for test, sides in around.items() if sides[0].fails(test)}
        seen = {test: each for test, each in own.failing.items() if test in self._deciding}
        return _with_failures(reading, seen | failing)

    @property
    def notes(self) -> list[str]:
        skips = [each.skipped for _, each in self._samples] or [frozenset()]
        skipped = frozenset.intersection(*skips)
        lists = {
            "Failing on every tested version, and so left out of the search": self._set_aside,
            "Raising on every tested version, and so never judged": self._never_judged,
            "Raising on some versions, which --check error would search for": self._sometimes_raising
            if self._sometimes_failing
            else (),
            "Skipped on every tested version": skipped,
            "Skipped on some versions, and not judged there": frozenset.union(*skips) - skipped - self._deciding,
        }
        return [f"{words}: {some_of(sorted(tests))}." for words, tests in lists.items() if tests]

    @property
    def doubt(self) -> str | None:
        """Why finding no change would not mean that there is none."""
        for test, raised in self._never_judged.items():
            return f"the other tests show no change, but {test} raises on every version ({endings.headline(raised)})"
        for test in sorted(self._set_aside):
            return f"the other tests show no change, but {test} fails on every version"
        return None

    def _around(self, at: int, test: str) -> list[Outcomes]:
        """The nearest sample on each side in which the test was judged."""
        if test not in self._judged:
            self._judged[test] = [(where, each) for where, each in self._samples if each.fails(test) is not None]
        after = bisect.bisect(self._judged[test], at, key=lambda pair: pair[0])
        return [each for _, each in self._judged[test][max(0, after - 1) : after + 1]]


def _with_failures(reading: Reading, failing: Mapping[str, Failure]) -> Reading:
    if not failing:
        return reading
    kinds: dict[Symptom, list[Failure]] = {}
    for each in failing.values():
        kinds.setdefault(each.symptom, []).append(each)
    return replace(
        reading,
        failing=failing,
        symptoms={**reading.symptoms, **{kind: in_words(some) for kind, some in kinds.items()}},
        severity={**reading.severity, **{kind: (len(some),) for kind, some in kinds.items()}},
    )


def in_words(failures: Sequence[Failure]) -> str:
    others = len(failures) - 1
    return failures[0].detail + (f" (and {others} more test{'s' * (others > 1)})" if others else "")


def _inferred(failure: Failure) -> Failure:
    return replace(failure, detail=f"{failure.test} is not judged here, and fails on the nearest versions")


def _untestable(reading: Reading, own: Outcomes, tests: Collection[str], otherwise: str = "") -> Reading:
    """Untestable because `tests` were not judged. The best reason is that one of them, or its file, raised."""
    files = {test.partition("::")[0] for test in tests}
    for test, raised in own.raising.items():
        if test in tests or test in files:
            return Reading(reading.sample, f"{test}: {endings.headline(raised)}", raised=raised)
    if otherwise:
        return Reading(reading.sample, otherwise)
    return Reading(reading.sample, f"{min(tests)} {'was skipped' if min(tests) in own.skipped else 'did not run'}")
