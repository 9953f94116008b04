"""Finds the least departure from a release's own day that has a solution."""

import bisect
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from packaging.utils import canonicalize_name

from bisect_env.errors import NoSolution
from bisect_env.model.environment import Package, Target
from bisect_env.resolve import requirements, wheels
from bisect_env.resolve.solver import Problem, Solver
from bisect_env.supply.index import Index

_ROUNDS = 8
_WANTS_WHEELS = re.compile(r"Wheels are required for `([^`]+)`")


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
        solution = self._freed(replace(problem, from_source=today.problem.from_source), set(today.versions)) or today
        for name in solution.problem.cutoffs.keys() - problem.cutoffs.keys():
            solution = self._tightened(solution, name)
        return solution

    def _exactly(self, problem: Problem) -> Solution:
        return Solution(problem, self._solver.solve(problem))

    def _undated(self, problem: Problem) -> Solution:
        """With source allowed for what has never had a wheel; another Python is the cure for the rest."""
        while True:
            try:
                return self._exactly(problem)
            except NoSolution as failure:
                names = set(_WANTS_WHEELS.findall(str(failure))) - set(problem.from_source)
                source_only = sorted(name for name in names if not self._has_compiled_wheels(name))
                if not source_only:
                    raise
                problem = replace(problem, from_source=(*problem.from_source, *source_only))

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
                named = {canonicalize_name(word) for word in re.findall(r"[A-Za-z0-9][\w.-]*", str(failure))}
                suspects = (named & needed) - pinned - problem.cutoffs.keys()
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
            usable = files if name in problem.from_source else wheels.usable(files, problem.python, self._target)
            uploads = [file.uploaded for file in usable if file.uploaded and not version.is_prerelease]
            if uploads and min(uploads) >= (problem.cutoff or ""):
                moments.add(
                    (datetime.fromisoformat(min(uploads)) + timedelta(seconds=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
                )
        return sorted(moments)
