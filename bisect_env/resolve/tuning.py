"""Moves the CUDA and cuDNN wheels of a solution to the versions that an axis or the GPU asks for."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from packaging.version import Version

from bisect_env.errors import NoSolution
from bisect_env.resolve import hardware, requirements
from bisect_env.resolve.builds import Choice, Needs
from bisect_env.resolve.hardware import NAMES
from bisect_env.resolve.libraries import Libraries, can_replace
from bisect_env.resolve.relax import Solution
from bisect_env.resolve.solver import Problem
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.facts import within


class Tuner:
    def __init__(self, catalog: Catalog, libraries: Libraries, solve: Callable[[Problem], Solution]) -> None:
        self._catalog = catalog
        self._libraries = libraries
        self._solve = solve

    def tuned(self, solution: Solution, choices: Sequence[Choice], needs: Needs) -> Solution:
        if needs.gpu is None or needs.gpu.kind != "cuda":
            return solution
        allowed = hardware.ranges(self._catalog, needs.gpu)
        for choice in (each for each in choices if each.build.libraries == "wheels"):
            if choice.build.floats:
                solution = self._with_cuda(solution, choice, _both(needs.libraries.get("cuda"), allowed.cuda))
            solution = self._with_cudnn(solution, choice, _both(needs.libraries.get("cudnn"), allowed.cudnn))
        return solution

    def libraries(self, solution: Solution, choices: Sequence[Choice], needs: Needs) -> dict[str, str]:
        """What a run is meant to load. Raises NoSolution if that is not what was asked for, or cannot run."""
        if needs.gpu is None:
            return {}
        from_wheels = self._libraries.found_in(solution.versions) if needs.gpu.kind == "cuda" else {}
        claims: list[tuple[str, str]] = []
        for choice in choices:
            known = choice.libraries
            if choice.build.libraries == "wheels":  # the facts stand in only for what a vendor's index would say
                known = {**known, **from_wheels} if choice.build.is_vendors else from_wheels
            is_inherited = choice.package in solution.problem.given and choice.installed[0] == choice.package
            if not is_inherited and (obstacle := hardware.obstacle(self._catalog, needs.gpu, choice.build, known)):
                raise NoSolution(f"{choice} {obstacle}")
            claims += known.items()
        found = {name: version for name, version in claims if len({v for other, v in claims if other == name}) == 1}
        found = found if choices else from_wheels
        for library, wanted in needs.libraries.items():
            if library not in found or not within(found[library], wanted):
                has = f"has {found[library]}" if library in found else "does not say which it has"
                raise NoSolution(f"{NAMES[library]}{wanted} cannot be had: this environment {has}")
        return found

    def _with_cuda(self, solution: Solution, choice: Choice, wanted: str) -> Solution:
        present = self._libraries.found_in(solution.versions).get("cuda")
        if present is None or within(present, wanted) or not within(choice.libraries["cuda"], wanted):
            return solution
        facts, problem = self._catalog.cuda, solution.problem
        toolkit = f"{facts.toolkit_wheel}[{','.join(facts.toolkit_extras)}]=={choice.libraries['cuda']}.*"
        parts = self._solve(Problem((toolkit,), problem.python, None, target=problem.target)).versions
        pins = [requirements.pin(name, version) for name, version in parts.items() if name in solution.versions]
        return self._solve(problem.not_given(parts).requiring(*pins))

    def _with_cudnn(self, solution: Solution, choice: Choice, wanted: str) -> Solution:
        problem = solution.problem
        names = self._libraries.cudnn_among(solution.versions) or self._libraries.cudnn_among(problem.given)
        if not wanted or len(names) != 1:
            return solution
        present = Version(solution.versions.get(names[0]) or problem.given[names[0]].version)
        if within(present, wanted):
            return solution
        fitting = [each for each in self._libraries.releases(names[0]) if within(each, wanted)]
        if not fitting:
            raise NoSolution(f"there is no {names[0]}{wanted}")
        nearest = next((each for each in fitting if each > present), fitting[-1])
        pin = requirements.pin(names[0], nearest)
        problem = problem.not_given(names).requiring(pin)
        with contextlib.suppress(NoSolution):
            return self._solve(replace(problem, movable=frozenset()))
        # The framework pins its own cuDNN, which is then the one that it was built with.
        if not can_replace(present, nearest):
            raise NoSolution(f"{choice} needs cuDNN {requirements.series(present)} or a later {present.major}.x")
        return self._solve(replace(problem, overrides=(*problem.overrides, pin)))


def _both(one: str | None, other: str) -> str:
    return ",".join(filter(None, (one, other)))
