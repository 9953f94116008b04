"""Solves a problem so that each framework in it has the right build for the device, however it came in."""

import contextlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from bisect_env.errors import InfrastructureError, NoSolution, Untestable
from bisect_env.model.environment import Distribution, Target
from bisect_env.resolve import requirements, wheels
from bisect_env.resolve.builds import Builds, Choice, Needs
from bisect_env.resolve.companions import Companions
from bisect_env.resolve.outfit import Outfitter
from bisect_env.resolve.relax import Relaxer, Solution
from bisect_env.resolve.requirements import package_name
from bisect_env.resolve.solver import Problem
from bisect_env.resolve.tuning import Tuner
from bisect_env.resolve.vendors import Offer, Vendors
from bisect_env.settings.catalog import Catalog
from bisect_env.supply.index import Index

UNREACHABLE = "its vendor's index could not be reached"


@dataclass(frozen=True)
class Built:
    solution: Solution
    choices: tuple[Choice, ...] = ()
    unresolved: tuple[Offer, ...] = ()
    """In a sketch: vendors' packages, whose dependencies are not known."""


class Frameworks:
    def __init__(self, catalog: Catalog, index: Index, relaxer: Relaxer, target: Target) -> None:
        self.builds = Builds(catalog, index, target)
        self.outfitter = Outfitter(catalog, self.builds, target)
        self._companions = Companions(catalog, index, relaxer)
        self.tuner = Tuner(catalog, self.builds.libraries, self._companions.solve)
        self.vendors = Vendors(catalog, index)
        self._catalog = catalog
        self._index = index
        self._target = target

    def solve(self, problem: Problem, needs: Needs, installed: Mapping[str, str], *, sketch: bool) -> Built:
        """A pinned framework gets its build at once. The version of any other is only known from a solution."""
        problem = self._companions.led(self._one_name_each(problem))
        pins = requirements.pins(problem.requirements)
        built = self._with_choices(problem, None, pins, needs, installed, sketch)
        while free := self._without_choice(built.solution.versions, built):
            # One framework can depend on another, and rule it out, so those that were asked for come first.
            free = [name for name in free if requirements.named(problem.requirements, name)] or free
            built = replace(built, solution=self._with_builds(built.solution, free, needs))
            versions = {name: version for name, version in built.solution.versions.items() if name in free}
            built = self._with_choices(built.solution.problem, built, versions, needs, installed, sketch)
        return replace(built, solution=self.tuner.tuned(built.solution, built.choices, needs))

    def _without_choice(self, names: Collection[str], built: Built | None) -> list[str]:
        done = {choice.framework for choice in built.choices} if built else set()
        return [package for name, package in self._catalog.frameworks_among(names).items() if name not in done]

    def _with_choices(
        self,
        problem: Problem,
        before: Built | None,
        versions: Mapping[str, str],
        needs: Needs,
        installed: Mapping[str, str],
        sketch: bool,
    ) -> Built:
        packages = self._without_choice(versions, before)
        options = [self._options(problem, package, versions[package], needs, installed) for package in packages]
        return self._outfitted(
            problem, before, self._on_one_cuda(options, before.choices if before else (), installed), sketch
        )

    def _one_name_each(self, problem: Problem) -> Problem:
        """Two distributions of one framework would overwrite each other. A pinned one is the one that is meant."""
        asked = {package_name(text) for text in problem.requirements}
        pinned = self._catalog.frameworks_among(requirements.pins(problem.requirements))
        meant = self._catalog.frameworks_among(asked) | pinned
        others = [name for name in asked if meant.get(self._catalog.framework_of(name) or "", name) != name]
        return replace(problem, requirements=requirements.without(problem.requirements, others))

    def _with_builds(self, solution: Solution, packages: Sequence[str], needs: Needs) -> Solution:
        """Moves a framework that is not pinned off the releases that have no build for this device."""
        problem, limits = solution.problem, []
        for package in (each for each in packages if each not in problem.given):
            releases, version = self._index.releases(package), Version(solution.versions[package])
            wanted = [each for each in releases if requirements.accept(problem.requirements, package, each)]
            usable = self.builds.usable(package, wanted, self.builds.needs_of(package, needs, problem.requirements))
            if usable and version in releases and version not in usable:
                limits.append(
                    package + ",".join(f"!={each}" for each in wanted if each not in usable and not each.is_prerelease)
                )
        if limits:
            with contextlib.suppress(NoSolution):
                return self._companions.solve(problem.within(*limits))
        return solution

    def _options(
        self, problem: Problem, package: str, version: str, needs: Needs, installed: Mapping[str, str]
    ) -> list[Choice]:
        if package in problem.given:
            return [self.builds.inherited(package, installed, needs)]
        choices = self.builds.choices(
            package, Version(version), self.builds.needs_of(package, needs, problem.requirements)
        )
        if any(each.url for each in requirements.named(problem.requirements, package)):
            own = [each for each in choices if not each.build.is_vendors and each.installed[0] == package]
            return own or [Choice(choices[0].framework, package, choices[0].version)]
        return choices

    def _on_one_cuda(
        self, options: Sequence[list[Choice]], earlier: Sequence[Choice], installed: Mapping[str, str]
    ) -> list[list[Choice]]:
        """The cuDNN wheels of two major versions of CUDA unpack to the same files."""
        if not any(choices[0].build.cuda for choices in options):
            return list(options)
        below = self.builds.libraries.found_in(installed).get("cuda")

        def trouble(choices: Sequence[Choice]) -> tuple[int, int, bool]:
            majors = {Version(each.build.cuda).major for each in (*earlier, *choices) if each.build.cuda}
            return (
                len(majors),
                sum(each.build.is_vendors for each in choices),
                bool(below and Version(below).major not in majors),
            )

        return [[choice] for choice in min(itertools.product(*options), key=trouble)]

    def _outfitted(
        self, problem: Problem, before: Built | None, options: Sequence[list[Choice]], sketch: bool
    ) -> Built:
        choices, unresolved = list(before.choices if before else ()), list(before.unresolved if before else ())
        for choice, offer in [self._first_to_be_had(each, problem, sketch) for each in options]:
            choices.append(choice)
            if choice.package in problem.given:
                problem = self.outfitter.placed(problem, choice, None)
                continue
            problem = self._companions.in_step(problem, choice.framework, choice.version)
            if sketch and choice.build.is_vendors:
                problem, offer = self._sketched(problem, choice)
                unresolved.append(offer)
                offer = replace(offer, pages=())
            problem = self.outfitter.packages(problem, choice, offer)
        if before and _changes_nothing(before.solution, problem):
            return Built(replace(before.solution, problem=problem), tuple(choices), tuple(unresolved))
        return Built(self._companions.solve(problem), tuple(choices), tuple(unresolved))

    def _first_to_be_had(self, choices: list[Choice], problem: Problem, sketch: bool) -> tuple[Choice, Offer | None]:
        """Only on the CPU does the next build do as well as the first."""
        if len(choices) == 1 or choices[0].build.device != "cpu":
            return choices[0], self._offer(choices[0], problem, sketch)
        sources = self._index.sources
        for choice in choices[:-1]:
            if choice.build.is_vendors and (sources.offline or not sources.vendor_indexes):
                continue
            try:
                return choice, self._offer(choice, problem, sketch)
            except Untestable:
                pass
            except InfrastructureError:
                if not choice.build.is_vendors:
                    raise
                return replace(choices[-1], passed_over=UNREACHABLE), None
        return choices[-1], None

    def _offer(self, choice: Choice, problem: Problem, sketch: bool) -> Offer | None:
        target, (name, version) = problem.target or self._target, choice.installed
        if choice.build.is_vendors:
            return None if sketch else self.vendors.confirmed(choice, problem.python, target)
        if name != choice.package and not wheels.usable(
            self._index.releases(name).get(version, []), problem.python, target
        ):
            raise NoSolution(f"{name} {version} has no wheel for Python {problem.python}")
        return None

    def _sketched(self, problem: Problem, choice: Choice) -> tuple[Problem, Offer]:
        """The vendor's package counts as given, with the dependencies of the index's build less its GPU libraries."""
        offer = self.vendors.expected(choice, set())
        needed: tuple[str, ...] = ()
        if not choice.build.binary:
            wanted = requirements.without(problem.requirements, [offer.name])
            index_build = requirements.pin(choice.framework, requirements.public(choice.version))
            skipped = self._catalog.frameworks[choice.framework].gpu_parts
            plain = self._companions.solve(replace(problem, requirements=(*wanted, index_build)))
            kept = {name: version for name, version in plain.versions.items() if not self._catalog.cuda.is_wheel(name)}
            needed = tuple(requirements.pin(name, kept[name]) for name in kept.keys() - {choice.framework, *skipped})
            problem, offer = (
                replace(plain.problem, requirements=problem.requirements),
                self.vendors.expected(choice, set(kept)),
            )
        given = {**problem.given, offer.name: Distribution(offer.name, str(offer.version), tuple(sorted(needed)))}
        return replace(problem, given=given), offer


def _changes_nothing(solution: Solution, problem: Problem) -> bool:
    """It only pins what the solution has."""
    same = {requirements.pin(name, version) for name, version in solution.versions.items()}
    before = solution.problem
    unchanged = set(problem.requirements) - same == set(before.requirements) - same
    return unchanged and replace(problem, requirements=before.requirements) == before
