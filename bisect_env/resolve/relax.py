"""Finds the least departure from a release's own day that has a solution."""

import bisect
import contextlib
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from packaging.utils import canonicalize_name

from bisect_env.errors import NoSolution
from bisect_env.model.environment import Package, Target
from bisect_env.resolve import requirements, wheels
from bisect_env.resolve.solver import Problem, Solver
from bisect_env.supply import uv
from bisect_env.supply.index import Index

_ROUNDS = 8
_WANTS_WHEELS = re.compile(r"Wheels are required for `([^`]+)`")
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
        for name in solution.problem.cutoffs.keys() - problem.cutoffs.keys():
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
        """Allows source for what has never had a wheel, and a yanked release that a pinned package pins."""
        while True:
            try:
                return self._exactly(problem)
            except NoSolution as failure:
                names = set(_WANTS_WHEELS.findall(str(failure))) - set(problem.from_source)
                source_only = sorted(name for name in names if not self._has_compiled_wheels(name))
                mended = replace(problem, from_source=(*problem.from_source, *source_only))
                mended = mended.requiring(*_pinned_and_yanked(failure, problem))
                if mended == problem:
                    raise
                problem = mended

    def _has_compiled_wheels(self, name: str) -> bool:
        files = (file for files in self._index.releases(name).values() for file in files)
        return any(file.is_wheel and not file.filename.endswith("-any.whl") for file in files)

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
        attempts = [others, *({**others, name: moment} for moment in self._later_uploads(name, problem))]
        found: dict[int, Solution] = {}

        def solvable(at: int) -> bool:
            try:
                found[at] = self._exactly(replace(problem, cutoffs=attempts[at]))
            except NoSolution:
                return False
            return True

        near = next((at for at in range(min(2, len(attempts))) if solvable(at)), None)
        first = bisect.bisect_left(range(len(attempts)), True, lo=2, key=solvable) if near is None else near
        return found.get(first, solution)

    def _later_uploads(self, name: str, problem: Problem) -> list[str]:
        moments = set()
        for version, files in self._index.releases(name).items():
            usable = (
                files
                if name in problem.from_source
                else wheels.usable(files, problem.python, problem.target or self._target)
            )
            uploads = [file.uploaded for file in usable if file.uploaded and not version.is_prerelease]
            if uploads and min(uploads) >= (problem.cutoff or ""):
                moments.add(
                    (datetime.fromisoformat(min(uploads)) + timedelta(seconds=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
                )
        return sorted(moments)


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
