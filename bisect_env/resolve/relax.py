"""Finds the least departure from a release's own day that has a solution."""

import bisect
import contextlib
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from bisect_env.errors import NoSolution
from bisect_env.model.environment import Package, Target
from bisect_env.resolve import releases, requirements, wheels
from bisect_env.resolve.solver import Problem, Solver
from bisect_env.supply import uv
from bisect_env.supply.index import Index

_ROUNDS = 8
_WANTS_WHEELS = re.compile(r"Wheels are required for `([^`]+)`")
_WANTS_PRERELEASE = re.compile(
    r"`([\w.-]+)` was requested with a pre-release|Pre-releases are available for `([\w.-]+)`"
)
_YANKED = re.compile(r"([\w.-]+)(?:\[[^]]*\])?(?:\{[^}]*\})?==(\S+)\s+was\s+yanked")


def named_in(failure: NoSolution) -> set[str]:
    """Every word of the resolver's account that could be a package."""
    return {canonicalize_name(word.rstrip(".")) for word in re.findall(r"[A-Za-z0-9][\w.-]*", str(failure))}


@dataclass(frozen=True)
class Solution:
    problem: Problem
    packages: tuple[Package, ...]

    @property
    def versions(self) -> dict[str, str]:
        return {package.name: package.version for package in self.packages}


class Relaxer:
    def __init__(self, solver: Solver, index: Index, target: Target) -> None:
        self._solver = solver
        self._index = index
        self._target = target

    def solve(self, problem: Problem) -> Solution:
        """The solution's problem says which cutoffs moved, and what is built from source."""
        if problem.cutoff is None:
            return self._undated(problem)
        try:
            return self._exactly(problem)
        except NoSolution:
            today = self._undated(replace(problem, cutoff=None))
        needed = today.versions.keys() - today.problem.given.keys()
        solution = self._freed(replace(today.problem, cutoff=problem.cutoff), needed) or today
        for name in sorted(solution.problem.cutoffs.keys() - problem.cutoffs.keys()):
            solution = self._tightened(solution, name)
        return solution

    def _exactly(self, problem: Problem) -> Solution:
        return Solution(problem, self._solver.solve(problem))

    def _undated(self, problem: Problem) -> Solution:
        """Given packages make way only as far as they must."""
        attempt = problem
        while True:
            try:
                solution = self._mended(attempt)
                break
            except NoSolution as failure:
                if attempt is problem:
                    first = failure
                if not (in_the_way := named_in(failure) & attempt.movable & attempt.given.keys()):
                    raise (failure if attempt is problem else _in_the_way(first, problem)) from None
                attempt = attempt.not_given(in_the_way)
        for name in sorted(problem.given.keys() - attempt.given.keys()):
            with contextlib.suppress(NoSolution):
                given = {**solution.problem.given, name: problem.given[name]}
                solution = self._exactly(replace(solution.problem, given=given))
        return solution

    def _mended(self, problem: Problem) -> Solution:
        """Allows what the packages ask for and uv does not take unbidden: source, pre-releases and yanked releases."""
        while True:
            try:
                return self._exactly(problem)
            except NoSolution as failure:
                text = " ".join(str(failure).split())
                source = {name for name in _WANTS_WHEELS.findall(text) if self._is_source_only(name, text)}
                early = {one or other for one, other in _WANTS_PRERELEASE.findall(text)}
                mended = replace(
                    problem.requiring(*_pinned_and_yanked(failure, problem)),
                    from_source=(*problem.from_source, *sorted(source - set(problem.from_source))),
                    prereleases=(*problem.prereleases, *sorted(early - set(problem.prereleases))),
                )
                if mended == problem:
                    raise
                problem = mended

    def _is_source_only(self, name: str, account: str) -> bool:
        """Everyone built the releases in question from source. Where some Python has wheels, that is the cure."""
        ranges = re.findall(rf"(?<![\w.-]){re.escape(name)}([<>=!]\S+) has no usable wheels", account)
        return not any(
            file.is_wheel and not file.filename.endswith("-any.whl")
            for version, files in self._index.releases(name).items()
            if not ranges or any(version in SpecifierSet(each) for each in ranges)
            for file in files
        )

    def _freed(self, problem: Problem, needed: set[str]) -> Solution | None:
        """Lift the cutoff from the packages that the resolver complains of, until it stops complaining."""
        pinned = set(requirements.pins(problem.requirements))
        for _ in range(_ROUNDS):
            try:
                return self._exactly(problem)
            except NoSolution as failure:
                suspects = (named_in(failure) & needed) - pinned - problem.cutoffs.keys()
                if not suspects:
                    return None
                problem = replace(problem, cutoffs={**problem.cutoffs, **dict.fromkeys(sorted(suspects))})
        return None

    def _tightened(self, solution: Solution, name: str) -> Solution:
        """Give `name` the earliest cutoff that has a solution: the common one, or just after one of its uploads."""
        problem = solution.problem
        others = {other: cutoff for other, cutoff in problem.cutoffs.items() if other != name}
        moments = self._later_uploads(name, problem, solution.versions.get(name))
        attempts = [others, *({**others, name: moment} for moment in moments)]
        found: dict[int, Solution] = {}

        def solvable(at: int) -> bool:
            try:
                found[at] = self._exactly(replace(problem, cutoffs=attempts[at]))
            except NoSolution:
                return False
            return True

        last = len(attempts) - 1
        if not moments or not solvable(last - 1):  # most often, only the release that it has will do
            if self._is_dated(name):
                return replace(solution, problem=replace(problem, cutoffs=attempts[last]))
            return found[0] if solvable(0) else solution
        near = next((at for at in range(min(2, last - 1)) if solvable(at)), None)
        first = bisect.bisect_left(range(last - 1), True, lo=min(2, last - 1), key=solvable) if near is None else near
        return found[first]

    def _is_dated(self, name: str) -> bool:
        return all(file.uploaded for files in self._index.releases(name).values() for file in files)

    def _later_uploads(self, name: str, problem: Problem, up_to: str | None) -> list[str]:
        """Just after each release that came between the cutoff and release `up_to`, which is the last."""
        moments = {}
        for version, files in self._index.releases(name).items():
            target = problem.target or self._target
            usable = files if name in problem.from_source else wheels.usable(files, problem.python, target)
            if first := releases.uploaded(usable):
                after = datetime.fromisoformat(first) + timedelta(seconds=1)
                moments[version] = after.strftime("%Y-%m-%dT%H:%M:%SZ")
        last = moments.get(Version(up_to), "") if up_to else ""
        wanted = (each for version, each in moments.items() if not version.is_prerelease or name in problem.prereleases)
        return sorted({each for each in (*wanted, last) if (problem.cutoff or "") < each <= last})


def _pinned_and_yanked(failure: NoSolution, problem: Problem) -> list[str]:
    """A release is yanked with its parts, which have its number. Only an exact pin of ours reaches them."""
    pins = requirements.pins(problem.requirements)
    found = _YANKED.findall(str(failure))
    return [f"{name}=={version}" for name, version in found if name not in pins and version in pins.values()]


def _in_the_way(failure: NoSolution, problem: Problem) -> NoSolution:
    names = sorted(named_in(failure) & problem.movable & problem.given.keys())
    held = ", ".join(f"{name} {problem.given[name].version}" for name in names)
    return NoSolution(
        f"does not go with the inherited {held}, and no version that does can be had: {uv.summary(str(failure))}"
    )
