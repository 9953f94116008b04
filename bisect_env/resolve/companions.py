"""Packages that move together."""

from collections.abc import Mapping
from dataclasses import replace

from packaging.version import Version

from bisect_env.resolve import requirements
from bisect_env.resolve.relax import Relaxer, Solution
from bisect_env.resolve.requirements import package_name, public, series
from bisect_env.resolve.solver import Problem
from bisect_env.settings.catalog import Catalog
from bisect_env.supply.index import Index


class Companions:
    def __init__(self, catalog: Catalog, index: Index, relaxer: Relaxer) -> None:
        self._catalog = catalog
        self._index = index
        self._relaxer = relaxer

    def solve(self, problem: Problem) -> Solution:
        """The solution's problem lacks what was added for companions, so that it can be changed and solved again."""
        asked = sorted({package_name(text) for text in problem.requirements})
        # A companion that is there from the start keeps the resolver from picking a lead that it cannot follow.
        early = [name for lead in asked for name in self._of(lead, problem) if name not in asked]
        posed = self._accompanied(problem.requiring(*early), requirements.pins(problem.requirements), {})
        solution = self._relaxer.solve(posed)
        complete = self._accompanied(solution.problem, solution.versions, solution.versions)
        added = {*posed.requirements, *complete.requirements[len(solution.problem.requirements) :]}
        if complete != solution.problem:
            solution = self._relaxer.solve(complete)
        own = tuple(text for text in solution.problem.requirements if text in problem.requirements or text not in added)
        return replace(solution, problem=replace(solution.problem, requirements=own))

    def led(self, problem: Problem) -> Problem:
        """A pinned companion or follower takes a lead that is not pinned along."""
        pins = requirements.pins(problem.requirements)
        asked = self._catalog.frameworks_among({package_name(text) for text in problem.requirements})
        wanted = [
            f"{asked.get(name, name)}=={series(pins[follower])}.*"
            for name, framework in self._catalog.frameworks.items()
            for follower in framework.in_step
            if follower in pins and not {name, *framework.packages} & {*pins, *problem.given}
        ]
        wanted += [
            f"{lead}>={public(pins[name])}"
            for lead, names in self._catalog.companions.items()
            for name in names
            if name in pins and lead not in {*pins, *problem.given} and requirements.named(problem.requirements, lead)
        ]
        return problem.requiring(*wanted)

    def in_step(self, problem: Problem, framework: str, version: Version) -> Problem:
        """A follower is left out for a framework that is older than all of its releases."""
        pins = requirements.pins(problem.requirements)
        for name in self._catalog.frameworks[framework].in_step:
            if name in pins or not requirements.named(problem.requirements, name):
                continue
            if name in problem.given and series(problem.given[name].version) == series(version):
                continue
            releases = [each for each in self._index.releases(name) if not each.is_prerelease]
            if releases and version.release[:2] < releases[0].release[:2]:
                problem = replace(problem, requirements=requirements.without(problem.requirements, [name]))
            else:
                problem = problem.requiring(f"{name}=={series(version)}.*")
        return problem

    def _of(self, lead: str, problem: Problem) -> list[str]:
        """An inherited lead has the companions that it has."""
        names = () if lead in problem.given else self._catalog.companions.get(lead, ())
        return [name for name in names if name in problem.given or self._index.releases(name)]

    def _accompanied(self, problem: Problem, leads: Mapping[str, str], present: Mapping[str, str]) -> Problem:
        """Each lead gets the newest companion that is not newer than itself, however the lead came in."""
        held = requirements.pins(problem.requirements)
        for lead, text in leads.items():
            for name in self._of(lead, problem):
                version = public(text)
                if name in held or (name in present and public(present[name]) <= version):
                    continue
                files = self._index.releases(name).get(version)
                # Only an exact pin reaches a yanked release.
                operator = "==" if files and all(file.yanked for file in files) else "<="
                problem = problem.requiring(requirements.pin(lead, text), f"{name}{operator}{version}")
        return problem
