"""Makes the lock for a request: picks the Python, brings companions, and records every departure."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from bisect_env.errors import InfrastructureError, NoSolution, Untestable
from bisect_env.model.environment import Installation, Lock, PythonOption, Request, Target
from bisect_env.resolve import axes, requirements
from bisect_env.resolve.relax import Relaxer, Solution
from bisect_env.resolve.solver import Problem, Solver
from bisect_env.resolve.spec import AxisSpec
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.layers import package_name
from bisect_env.supply import uv
from bisect_env.supply.index import Index


class Resolver:
    def __init__(self, solver: Solver, index: Index, catalog: Catalog, target: Target) -> None:
        self._relaxer = Relaxer(solver, index, target)
        self._index = index
        self._catalog = catalog
        self._target = target

    def lock(
        self, request: Request, obtain_python: Callable[[str], object], installation: Installation | None = None
    ) -> Lock:
        """`obtain_python` raises for a Python that cannot be had; the next that fits is then tried."""
        unsolved: list[str] = []
        missing: list[Untestable | InfrastructureError] = []
        for option in request.pythons:
            try:
                solution = self._solve(request, option)
            except NoSolution as failure:
                if not unsolved:
                    self._check_names(request)
                unsolved.append(uv.summary(str(failure)))
                continue
            try:
                obtain_python(option.version)
            except (Untestable, InfrastructureError) as failure:
                missing.append(failure)
                continue
            notes = _departures(solution, option)
            if option != request.pythons[0]:
                why = "could not be had" if missing else "has no solution"
                notes.append(f"runs on Python {option.version}, as {request.pythons[0].version} {why}")
            return Lock(option.version, self._target, solution.packages, solution.problem.cutoff, tuple(notes))
        raise missing[0] if missing else NoSolution(unsolved[0])

    def _solve(self, request: Request, option: PythonOption) -> Solution:
        problem = Problem(request.requirements, option.version, option.cutoff, from_source=request.from_source)
        asked = {package_name(text) for text in request.requirements}
        # A companion that is there from the start keeps the resolver from picking a lead that it cannot follow.
        early = [name for lead in sorted(asked) for name in self._catalog.companions.get(lead, ()) if name not in asked]
        problem = replace(problem, requirements=(*problem.requirements, *filter(self._index.releases, early)))
        solution = self._relaxer.solve(self._accompanied(problem, requirements.pins(request.requirements), {}))
        complete = self._accompanied(solution.problem, solution.versions, solution.versions)
        return solution if complete == solution.problem else self._relaxer.solve(complete)

    def _accompanied(self, problem: Problem, leads: Mapping[str, str], present: Mapping[str, str]) -> Problem:
        """Each lead gets the newest companion that is not newer than itself, however the lead came in."""
        held = requirements.pins(problem.requirements)
        for lead, text in leads.items():
            version = Version(Version(text).public)
            for name in self._catalog.companions.get(lead, ()):
                follows = name in present and Version(Version(present[name]).public) <= version
                if name in held or follows or not (releases := self._index.releases(name)):
                    continue
                # Only an exact pin reaches a yanked release.
                operator = (
                    "==" if all(file.yanked for file in releases.get(version, [])) and version in releases else "<="
                )
                wanted = [requirements.pin(lead, text), f"{name}{operator}{version}"]
                problem = replace(problem, requirements=(*problem.requirements, *wanted))
        return problem

    def _check_names(self, request: Request) -> None:
        """A mistyped `--with` is the user's to mend, and no fact about a version."""
        for text in request.requirements:
            wanted = Requirement(text)
            if wanted.url or wanted.marker:
                continue
            name = package_name(text)
            known = list(axes.known_releases(self._index, self._catalog, name))
            AxisSpec(name, range=wanted.specifier).select(known, pre=True)


def _departures(solution: Solution, option: PythonOption) -> list[str]:
    problem, versions = solution.problem, solution.versions
    if option.cutoff and problem.cutoff is None:
        return ["has today's dependencies, as those of its own day have no solution"]
    return [
        f"has {name} {versions[name]}, "
        + (f"of {cutoff[:10]}, as no earlier one fits" if cutoff else "the newest, as its index gives no dates")
        for name, cutoff in sorted(problem.cutoffs.items())
        if name in versions
    ]
