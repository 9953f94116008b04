"""Solves a problem, relaxing it by the least where it has no solution.

It may move a package's cutoff, replace an installed package, or allow a source build, a pre-release or a yanked
release. What to relax is read from uv's message.
"""

import bisect
import contextlib
import functools
import re
from dataclasses import dataclass, replace
from datetime import timedelta

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from bisect_env.errors import NoSolution
from bisect_env.model.environment import Package, Target
from bisect_env.resolve import releases, requirements, wheels
from bisect_env.resolve.solver import Problem, Solver
from bisect_env.supply import uv
from bisect_env.supply.index import Index

_MAX_ROUNDS = 8
_WANTS_WHEELS = re.compile(r"Wheels are required for `([^`]+)`")
_WANTS_PRERELEASE = re.compile(
    r"`([\w.-]+)` was requested with a pre-release|Pre-releases are available for `([\w.-]+)`"
)
_YANKED = re.compile(r"([\w.-]+)(?:\[[^]]*\])?(?:\{[^}]*\})?==(\S+)\s+was\s+yanked")


def named_in(failure: NoSolution) -> set[str]:
    """Every word of uv's message that could be a package."""
    return {canonicalize_name(word.rstrip(".")) for word in re.findall(r"[A-Za-z0-9][\w.-]*", str(failure))}


@dataclass(frozen=True)
class Solution:
    problem: Problem
    """As it was solved, so it shows what had to be relaxed."""
    packages: tuple[Package, ...]

    @property
    def versions(self) -> dict[str, str]:
        return {package.name: package.version for package in self.packages}


class RelaxingSolver:
    def __init__(self, solver: Solver, index: Index, target: Target) -> None:
        self._solver = solver
        self._index = index
        self._target = target

    def solve(self, problem: Problem) -> Solution:
        if problem.cutoff is None:
            return self._replacing_given(problem)
        try:
            return self._as_it_is(problem)
        except NoSolution:
            today = self._replacing_given(replace(problem, cutoff=None))
        # Today's solution shows what else must be allowed. With that, go back as near to the cutoff as possible.
        needed = today.versions.keys() - today.problem.given.keys()
        solution = self._lifting_cutoffs(replace(today.problem, cutoff=problem.cutoff), needed) or today
        for name in sorted(solution.problem.cutoffs.keys() - problem.cutoffs.keys()):
            solution = self._with_earliest_cutoff(solution, name)
        return solution

    def _as_it_is(self, problem: Problem) -> Solution:
        return Solution(problem, self._solver.solve(problem))

    def _replacing_given(self, problem: Problem) -> Solution:
        """Movable packages that uv complains of are no longer given. Then each that can be is put back."""
        attempt = problem
        first_failure = None
        while True:
            try:
                solution = self._allowing_more(attempt)
                break
            except NoSolution as failure:
                if not (in_the_way := _movable_named_in(failure, attempt)):
                    raise (_inherited_conflict(first_failure, problem) if first_failure else failure) from None
                first_failure = first_failure or failure
                attempt = attempt.not_given(in_the_way)
        for name in sorted(problem.given.keys() - attempt.given.keys()):
            with contextlib.suppress(NoSolution):
                given = {**solution.problem.given, name: problem.given[name]}
                solution = self._as_it_is(replace(solution.problem, given=given))
        return solution

    def _allowing_more(self, problem: Problem) -> Solution:
        """Allows what packages ask for and uv does not take by itself: source, pre-releases and yanked releases."""
        while True:
            try:
                return self._as_it_is(problem)
            except NoSolution as failure:
                message = " ".join(str(failure).split())
                from_source = {name for name in _WANTS_WHEELS.findall(message) if self._is_source_only(name, message)}
                prereleases = {one or other for one, other in _WANTS_PRERELEASE.findall(message)}
                relaxed = replace(
                    problem.requiring(*_yanked_with_a_pin(message, problem)),
                    from_source=(*problem.from_source, *sorted(from_source - set(problem.from_source))),
                    prereleases=(*problem.prereleases, *sorted(prereleases - set(problem.prereleases))),
                )
                if relaxed == problem:
                    raise
                problem = relaxed

    def _is_source_only(self, name: str, message: str) -> bool:
        """No release that uv wanted has a compiled wheel. Where one has, the cure is another Python."""
        ranges = re.findall(rf"(?<![\w.-]){re.escape(name)}([<>=!]\S+) has no usable wheels", message)
        return not any(
            file.is_wheel and not file.filename.endswith("-any.whl")
            for version, files in self._index.releases(name).items()
            if not ranges or any(version in SpecifierSet(each) for each in ranges)
            for file in files
        )

    def _lifting_cutoffs(self, problem: Problem, needed: set[str]) -> Solution | None:
        """Lifts the cutoff from those of `needed` that uv complains of, until it stops complaining."""
        pinned = set(requirements.pins(problem.requirements))
        for _ in range(_MAX_ROUNDS):
            try:
                return self._as_it_is(problem)
            except NoSolution as failure:
                suspects = (named_in(failure) & needed) - pinned - problem.cutoffs.keys()
                if not suspects:
                    return None
                problem = replace(problem, cutoffs={**problem.cutoffs, **dict.fromkeys(sorted(suspects))})
        return None

    def _with_earliest_cutoff(self, solution: Solution, name: str) -> Solution:
        """Gives `name` the earliest cutoff that has a solution: the common one, or just after one of its uploads."""
        problem = solution.problem
        others = {other: cutoff for other, cutoff in problem.cutoffs.items() if other != name}
        moments = self._uploads_since_cutoff(name, problem, solution.versions.get(name))
        # The last attempt lets in the release that `solution` has, so it needs no solving.
        attempts = [others, *({**others, name: moment} for moment in moments)]
        last = len(attempts) - 1

        @functools.cache
        def solved(at: int) -> Solution | None:
            try:
                return self._as_it_is(replace(problem, cutoffs=attempts[at]))
            except NoSolution:
                return None

        if not moments or not solved(last - 1):  # most often, only the release that it has will do
            if self._has_upload_times(name):
                return replace(solution, problem=replace(problem, cutoffs=attempts[last]))
            return solved(0) or solution
        # The next likeliest are the first two.
        first = next((at for at in range(min(2, last)) if solved(at)), None)
        if first is None:
            first = bisect.bisect_left(range(last - 1), True, lo=2, key=lambda at: solved(at) is not None)
        return solved(first) or solution

    def _has_upload_times(self, name: str) -> bool:
        return all(file.uploaded for files in self._index.releases(name).values() for file in files)

    def _uploads_since_cutoff(self, name: str, problem: Problem, up_to: str | None) -> list[str]:
        """The time just after each release that came between the cutoff and release `up_to`, which is the last."""
        target = problem.target or self._target
        moments = {}
        for version, files in self._index.releases(name).items():
            usable = files if name in problem.from_source else wheels.usable(files, problem.python, target)
            if uploaded := releases.uploaded(usable):
                moments[version] = releases.shifted(uploaded, timedelta(seconds=1))
        last = moments.get(Version(up_to), "") if up_to else ""
        wanted = (each for version, each in moments.items() if not version.is_prerelease or name in problem.prereleases)
        return sorted({each for each in (*wanted, last) if (problem.cutoff or "") < each <= last})


def _yanked_with_a_pin(message: str, problem: Problem) -> list[str]:
    """Pins for the dependencies that were yanked along with a pinned release, and so have its number."""
    pins = requirements.pins(problem.requirements)
    found = _YANKED.findall(message)
    return [f"{name}=={version}" for name, version in found if name not in pins and version in pins.values()]


def _movable_named_in(failure: NoSolution, problem: Problem) -> set[str]:
    return named_in(failure) & problem.movable & problem.given.keys()


def _inherited_conflict(failure: NoSolution, problem: Problem) -> NoSolution:
    held = ", ".join(f"{name} {problem.given[name].version}" for name in sorted(_movable_named_in(failure, problem)))
    return NoSolution(
        f"does not go with the inherited {held}, and no version that does can be had: {uv.summary(str(failure))}"
    )
