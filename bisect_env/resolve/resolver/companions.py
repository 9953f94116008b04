"""Solves a problem so that packages which move together do.

matrix.yaml has two such ties, each to a *lead*. A companion (jaxlib) comes with its lead (jax), and is never newer.
An `in-step` package (tf-keras) has the major and minor version of its lead (tensorflow), if it is asked for.
"""

from collections.abc import Mapping
from dataclasses import replace

from packaging.version import Version

from bisect_env.resolve import releases, requirements
from bisect_env.resolve.requirements import public, series
from bisect_env.resolve.resolver.relax import RelaxingSolver, Solution
from bisect_env.resolve.solver import Problem
from bisect_env.settings.catalog import Catalog
from bisect_env.supply.index import Index


class CompanionSolver:
    def __init__(self, catalog: Catalog, index: Index, solver: RelaxingSolver) -> None:
        self._catalog = catalog
        self._index = index
        self._solver = solver

    def solve(self, problem: Problem) -> Solution:
        """The solution's problem lacks what was added for companions, so that it can be changed and solved again."""
        asked = sorted(requirements.names(problem.requirements))
        # A companion that is there from the start keeps uv from picking a lead that it cannot follow.
        early = [name for lead in asked for name in self._companions_of(lead, problem) if name not in asked]
        first = self._with_companions(problem.requiring(*early), requirements.pins(problem.requirements), {})
        solution = self._solver.solve(first)
        # Only now are the versions of the other leads known.
        second = self._with_companions(solution.problem, solution.versions, solution.versions)
        added = set(first.requirements) - set(problem.requirements)
        added |= set(second.requirements) - set(solution.problem.requirements)
        if second != solution.problem:
            solution = self._solver.solve(second)
        own = tuple(text for text in solution.problem.requirements if text not in added)
        return replace(solution, problem=replace(solution.problem, requirements=own))

    def with_leads_following(self, problem: Problem) -> Problem:
        """Where the tied package is pinned and its lead is not, the lead follows it."""
        pins = requirements.pins(problem.requirements)
        fixed = {*pins, *problem.given}
        asked = self._catalog.frameworks_among(requirements.names(problem.requirements))
        for lead, framework in self._catalog.frameworks.items():
            if fixed.isdisjoint([lead, *framework.packages]):
                wanted = [series(pins[name]) for name in framework.in_step if name in pins]
                problem = problem.requiring(*(f"{asked.get(lead, lead)}=={each}.*" for each in wanted))
        for lead, companions in self._catalog.companions.items():
            if lead not in fixed and requirements.named(problem.requirements, lead):
                problem = problem.requiring(*(f"{lead}>={public(pins[name])}" for name in companions if name in pins))
        return problem

    def in_step(self, problem: Problem, framework: str, version: Version) -> Problem:
        """Ties the framework's `in-step` packages to `version`. One whose releases are all later is left out."""
        pins = requirements.pins(problem.requirements)
        for name in self._catalog.frameworks[framework].in_step:
            if name in pins or not requirements.named(problem.requirements, name):
                continue
            if name in problem.given and series(problem.given[name].version) == series(version):
                continue
            first = next((each for each in self._index.releases(name) if not each.is_prerelease), None)
            if first and version.release[:2] < first.release[:2]:
                problem = replace(problem, requirements=requirements.without(problem.requirements, [name]))
            else:
                problem = problem.requiring(f"{name}=={series(version)}.*")
        return problem

    def _companions_of(self, lead: str, problem: Problem) -> list[str]:
        """Lists the companions that a source has. An inherited lead gets none, and keeps what it has."""
        names = () if lead in problem.given else self._catalog.companions.get(lead, ())
        return [name for name in names if name in problem.given or self._index.releases(name)]

    def _with_companions(self, problem: Problem, leads: Mapping[str, str], present: Mapping[str, str]) -> Problem:
        """Each lead gets the newest companion that is not newer than itself, unless such a one is `present`."""
        pins = requirements.pins(problem.requirements)
        for lead, lead_version in leads.items():
            for name in self._companions_of(lead, problem):
                version = public(lead_version)
                if name in pins or (name in present and public(present[name]) <= version):
                    continue
                # Only an exact pin reaches a yanked release.
                operator = "==" if releases.is_yanked(self._index.releases(name).get(version, [])) else "<="
                problem = problem.requiring(requirements.pin(lead, lead_version), f"{name}{operator}{version}")
        return problem
