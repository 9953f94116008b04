"""Solves a mixture of two locks' versions, as the search for a culprit makes them."""

import bisect
import contextlib
from collections.abc import Collection, Mapping
from dataclasses import replace

from packaging.version import Version

from bisect_env.errors import NoSolution
from bisect_env.model.environment import Installation, Lock, Target
from bisect_env.resolve import inherit, releases, requirements
from bisect_env.resolve.builds import Choice, Needs
from bisect_env.resolve.frameworks import Built, Frameworks
from bisect_env.resolve.libraries import can_replace
from bisect_env.resolve.relax import Relaxer, Solution, named_in
from bisect_env.resolve.solver import Problem
from bisect_env.settings.catalog import Catalog
from bisect_env.supply.index import Index


class Mixer:
    def __init__(
        self, catalog: Catalog, index: Index, relaxer: Relaxer, frameworks: Frameworks, target: Target
    ) -> None:
        self._catalog = catalog
        self._index = index
        self._relaxer = relaxer
        self._frameworks = frameworks
        self._libraries = frameworks.builds.libraries
        self._target = target

    def mix(
        self,
        versions: Mapping[str, str],
        like: Lock,
        python: str,
        installation: Installation | None,
        loose: Collection[str],
    ) -> Built:
        versions = {name: _tagged(name, version, like) for name, version in versions.items()}
        laid_over = {(package.name, package.version) for package in like.packages}
        given = {
            name: each
            for name, each in inherit.distributions(installation).items()
            if name not in versions or (versions[name] == each.version and (name, each.version) not in laid_over)
        }
        pins = {name: version for name, version in versions.items() if name not in given}
        problem = Problem(
            (
                *(_requirement(name, pins[name], like) for name in pins),
                *(name for name in like.frameworks if name in given),
            ),
            python,
            like.cutoff,
            from_source=tuple(each.name for each in like.packages if each.from_source and not each.url),
            overrides=tuple(
                requirements.pin(name, pins[name]) for name in pins if self._is_overridden(name, like, loose)
            ),
            find_links=like.vendor.find_links,
            given=given,
            movable=frozenset(loose),
            target=installation.target if installation else None,
        )
        used = {name: version for name, version in versions.items() if name in pins or name in like.frameworks}
        solution = self._loosened(self._placed(problem, self._choices(used, like, given), loose), pins, loose)
        if others := releases.impostors(self._index, pins, solution.versions):
            solution = self._relaxer.solve(solution.problem.within(*others))
        choices = self._choices(solution.versions, like, given)
        self._check_cudnn(solution, choices, like)
        return Built(solution, tuple(choices))

    def _is_overridden(self, name: str, like: Lock, loose: Collection[str]) -> bool:
        return name not in loose and (name in like.overridden or self._catalog.cuda.is_wheel(name))

    def _choices(self, versions: Mapping[str, str], like: Lock, given: Collection[str]) -> list[Choice]:
        return [
            Choice(framework, package, Version(versions[package]))
            if package in given
            else self._choice(framework, package, versions, like)
            for framework, package in self._catalog.frameworks_among(versions).items()
        ]

    def _choice(self, framework: str, package: str, versions: Mapping[str, str], like: Lock) -> Choice:
        """The build that these very packages are, on the libraries of `like` where it has a choice."""
        version, builds = Version(versions[package]), self._frameworks.builds
        needs = builds.needs_of(package, Needs(like.gpu), list(versions))
        same = [{name: f"=={like.libraries[name]}"} for name in ("cudnn", "rocm") if name in like.libraries]
        wheels = self._libraries.found_in(versions)
        if "cudnn" in wheels:
            same = [{"cudnn": f"=={wheels['cudnn']}"}]
        elif self._libraries.cudnn_among(like.versions):  # its wheel has been taken away
            same = []
        if "cuda" in wheels:
            same = [{"cuda": f"=={Version(wheels['cuda']).major}.*"}]
        for wanted in same:
            with contextlib.suppress(NoSolution):
                return _as_it_is(builds.choices(package, version, replace(needs, libraries=wanted)), versions, like)
        return _as_it_is(builds.choices(package, version, needs), versions, like)

    def _placed(self, problem: Problem, choices: list[Choice], loose: Collection[str]) -> Problem:
        outfitter = self._frameworks.outfitter
        for choice in choices:
            build = choice.build
            offer = (
                self._frameworks.vendors.confirmed(choice, problem.python, problem.target or self._target)
                if build.is_vendors
                else None
            )
            problem = outfitter.with_system_cudnn(outfitter.placed(problem, choice, offer), choice)

            # Extras tie a framework to its plugins. That is wanted only where its companions are to follow it.
            if build.extras and set(self._catalog.companions.get(choice.package, ())) & set(loose):
                problem = problem.requiring(f"{choice.package}[{','.join(build.extras)}]")
        return problem

    def _loosened(self, problem: Problem, pins: Mapping[str, str], loose: Collection[str]) -> Solution:
        freed: set[str] = set()
        while True:
            try:
                solution = self._relaxer.solve(
                    replace(problem, requirements=requirements.without(problem.requirements, freed))
                )
                break
            except NoSolution as failure:
                if not (suspects := (named_in(failure) & pins.keys() & set(loose)) - freed):
                    raise
                freed |= suspects
        moved = []
        for name in sorted(freed):
            own = [text for text in problem.requirements if requirements.pins([text]).keys() == {name}]
            if kept := self._attempt(solution, *(own or [requirements.pin(name, pins[name])])):
                solution = kept
            else:
                moved.append(name)
        for name in moved:
            solution = self._nearest(solution, name, Version(pins[name]))
        return solution

    def _nearest(self, solution: Solution, name: str, origin: Version) -> Solution:
        """`solution`, with `name` pinned as near to `origin` as has a solution; as it is, if none has."""
        undated = replace(solution, problem=replace(solution.problem, cutoffs={**solution.problem.cutoffs, name: None}))
        later = [each for each in self._index.releases(name) if each > origin and not each.is_prerelease]
        went_up = name in solution.versions and Version(solution.versions[name]) > origin
        found = None if went_up else self._attempt(undated, f"{name}<{origin.public}")
        if found is None:

            def up_to(version: Version) -> Solution | None:
                return self._attempt(undated, f"{name}>{origin.public},<={version.public}")

            first = bisect.bisect_left(later, True, key=lambda version: up_to(version) is not None)
            found = up_to(later[first]) if first < len(later) else None
        return (found and self._attempt(solution, requirements.pin(name, found.versions[name]))) or solution

    def _attempt(self, solution: Solution, *more: str) -> Solution | None:
        try:
            return self._relaxer.solve(solution.problem.requiring(*more))
        except NoSolution:
            return None

    def _check_cudnn(self, solution: Solution, choices: list[Choice], like: Lock) -> None:
        """An override silences what the framework declares, so its rule is applied here."""
        names = self._libraries.cudnn_among(solution.versions)
        if like.gpu is None or not names:
            return
        if len(names) > max(1, len(self._libraries.cudnn_among(like.versions))):
            raise NoSolution(f"{' and '.join(names)} cannot be installed together")
        for choice in choices:
            floor = choice.build.cudnn if choice.build.libraries in ("wheels", "system") else None
            if floor and not any(can_replace(floor, solution.versions[name]) for name in names):
                raise NoSolution(f"{choice} needs cuDNN {floor} or a later {Version(floor).major}.x")


def _as_it_is(choices: list[Choice], versions: Mapping[str, str], like: Lock) -> Choice:
    """Not a build that would put another package or file in the place of those that are named."""
    for choice in choices:
        build = choice.build
        tag = Version(versions.get(build.binary or choice.package, "0")).local
        is_that_file = build.tag == tag and (tag or like.vendor.find_links)
        if choice.installed[0] == choice.package and (not build.is_vendors or is_that_file):
            return choice
    return Choice(choices[0].framework, choices[0].package, choices[0].version)


def _tagged(name: str, version: str, like: Lock) -> str:
    local = next((Version(each.version).local for each in like.packages if each.name == name and not each.url), None)
    is_same = like.inherited.get(name) == version or Version(version).local
    return f"{version}+{local}" if local and not is_same and like.vendor.find_links else version


def _requirement(name: str, version: str, like: Lock) -> str:
    same = (each.requirement for each in like.packages if (each.name, each.version) == (name, version))
    return next(same, requirements.pin(name, version))
