"""Makes the lock for a request: picks the Python and the builds, and records every departure."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement

from bisect_env.errors import InfrastructureError, NoSolution, Untestable, UsageError
from bisect_env.model.environment import Installation, Lock, Package, PythonOption, Request, System, Target, Vendor
from bisect_env.resolve import inherit, releases, remarks, requirements
from bisect_env.resolve.builds import Needs
from bisect_env.resolve.exact import Mixer
from bisect_env.resolve.frameworks import Built, Frameworks
from bisect_env.resolve.relax import Relaxer, Solution, named_in
from bisect_env.resolve.requirements import package_name
from bisect_env.resolve.solver import Problem, Solver
from bisect_env.resolve.spec import AxisSpec
from bisect_env.settings.catalog import Catalog
from bisect_env.supply import uv
from bisect_env.supply.index import Index

_MAY_PASS = re.compile(r"not found in the package registry|invalid (?:metadata|package format)|inconsistent metadata")
"""What a mirror that lags, or an answer that was cut short, looks like to uv."""


class Resolver:
    def __init__(self, solver: Solver, index: Index, catalog: Catalog, target: Target) -> None:
        relaxer = Relaxer(solver, index, target)
        self._frameworks = Frameworks(catalog, index, relaxer, target)
        self._mixer = Mixer(catalog, index, relaxer, self._frameworks, target)
        self._index = index
        self._catalog = catalog
        self._target = target

    def lock(
        self, request: Request, obtain_python: Callable[[str], object], installation: Installation | None = None
    ) -> Lock:
        """`obtain_python` raises for a Python that cannot be had; the next that fits is then tried."""
        return self._lock(request, obtain_python, installation, sketch=False)

    def sketch(self, request: Request, installation: Installation | None = None) -> Lock:
        """As `lock`, but the bundled facts stand in for vendors' indexes."""
        return self._lock(request, lambda _: None, installation, sketch=True)

    def exact(
        self,
        versions: Mapping[str, str],
        like: Lock,
        python: str,
        installation: Installation | None = None,
        loose: Collection[str] = (),
    ) -> Lock:
        """These versions, and whatever else they need. Those in `loose` move as little as they must, or drop out."""
        needs = Needs(like.gpu)
        try:
            built = self._mixer.mix(versions, like, python, installation, loose)
            system = like.system if like.system.prebuilt else System(apt=like.system.apt)
            lock = self._assembled(built, needs, system, like.vendor, installation)
        except NoSolution as failure:
            raise self._refusal([failure]) from None
        return replace(lock, stands_for={name: to for name, to in like.stands_for.items() if name in lock.versions})

    def _lock(
        self, request: Request, obtain_python: Callable[[str], object], installation: Installation | None, sketch: bool
    ) -> Lock:
        if installation:
            same = [option for option in request.pythons if option.version == installation.python]
            option = same[0] if same else PythonOption(installation.python, request.pythons[0].cutoff)
            request, obtain_python = replace(request, pythons=(option,)), lambda _: None
        elif request.system.prebuilt:
            return self._of_unseen_image(request)
        unsolved: list[NoSolution] = []
        missing: list[Untestable | InfrastructureError] = []
        for option in request.pythons:
            try:
                lock = self._for_python(request, option, installation, sketch)
            except NoSolution as failure:
                if not unsolved:
                    self._check_names(request, installation)
                unsolved.append(failure)
                continue
            try:
                obtain_python(option.version)
            except (Untestable, InfrastructureError) as failure:
                missing.append(failure)
                continue
            if option == request.pythons[0]:
                return lock
            why = "could not be had" if missing else "has no solution"
            return replace(
                lock, notes=(*lock.notes, f"runs on Python {option.version}, as {request.pythons[0].version} {why}")
            )
        raise missing[0] if missing else self._refusal(unsolved)

    def _refusal(self, failures: Sequence[NoSolution]) -> Untestable:
        """Only NoSolution is remembered, so it is kept for what will still be so when the sources are asked again."""
        accounts = " ".join(word for failure in failures for word in str(failure).split())
        may_pass = not self._index.sources.no_index and _MAY_PASS.search(accounts)
        return (Untestable if may_pass else NoSolution)(uv.summary(str(failures[0])))

    def _for_python(
        self, request: Request, option: PythonOption, installation: Installation | None, sketch: bool
    ) -> Lock:
        try:
            wanted = requirements.on_python(request.requirements, option.version)
        except ValueError as error:
            raise UsageError(str(error)) from None
        problem = Problem(wanted, option.version, option.cutoff, from_source=request.from_source)
        problem = replace(problem, find_links=request.vendor.find_links)
        needs, notes = Needs(request.gpu, request.libraries, as_named=not request.choose_builds), list[str]()
        pins, forced = requirements.pins(wanted), tuple[str, ...]()
        if installation:
            problem, notes = inherit.on_top(problem, request, installation, self._catalog)
        if request.system.prebuilt and not needs.libraries and set(problem.requirements) <= problem.given.keys():
            built = Built(Solution(problem, ()))  # no need of uv, which cannot work for the oldest images' Python
        else:
            built, forced = self._solved(problem, needs, installation, sketch, request.as_found)
            if others := releases.impostors(self._index, _meant_exactly(request, pins, built), built.solution.versions):
                built, forced = self._solved(problem.within(*others), needs, installation, sketch, request.as_found)
        lock = self._assembled(built, needs, request.system, request.vendor, installation)
        notes += remarks.on_frameworks(self._catalog, pins, built)
        if forced:
            notes.append(f"keeps {', '.join(forced)} as listed, although their declared requirements conflict")
        return replace(
            lock, notes=(*notes, *remarks.on_cutoffs(built.solution, option.cutoff), *lock.notes), overridden=forced
        )

    def _solved(
        self, problem: Problem, needs: Needs, installation: Installation | None, sketch: bool, as_found: bool
    ) -> tuple[Built, tuple[str, ...]]:
        """Also the pins that had to be forced, as pip leaves them when one is upgraded past another's cap."""
        pins, forced = requirements.pins(problem.requirements) if as_found else {}, list[str]()
        while True:
            overrides = (*problem.overrides, *(requirements.pin(name, pins[name]) for name in forced))
            try:
                attempt = replace(problem, overrides=overrides)
                return self._frameworks.solve(attempt, needs, inherit.versions(installation), sketch=sketch), (*forced,)
            except NoSolution as failure:
                if not (more := (named_in(failure) & pins.keys()) - set(forced)):
                    raise
                forced += sorted(more)

    def _assembled(
        self, built: Built, needs: Needs, system: System, vendor: Vendor, installation: Installation | None
    ) -> Lock:
        solution, problem, choices = built.solution, built.solution.problem, built.choices
        unresolved = {offer.name for offer in built.unresolved}
        packages = tuple(
            each for each in solution.packages if each.name in unresolved or each.name not in problem.given
        )
        installed = inherit.versions(installation)
        hidden = {other for package in packages for other in self._catalog.alternatives(package.name)}
        pages = (*vendor.find_links, *problem.find_links, *(page for offer in built.unresolved for page in offer.pages))
        own = [choice for choice in choices if choice.installed[0] in hidden or choice.build.cuda]
        return Lock(
            problem.python,
            problem.target or self._target,
            packages,
            problem.cutoff,
            notes=tuple(
                f"has {each.name} {each.version} laid over the inherited {installed[each.name]}"
                for each in packages
                if each.name in problem.movable and each.name in installed
            ),
            system=self._frameworks.outfitter.system(system, own, layered=installation is not None),
            vendor=replace(vendor, find_links=tuple(dict.fromkeys(pages))),
            inherited={name: version for name, version in installed.items() if name not in hidden},
            libraries=self._frameworks.tuner.libraries(solution, choices, needs),
            complete=not any(
                choice.build.is_vendors and choice.build.libraries != "system" for choice in choices if unresolved
            ),
            stands_for={
                choice.installed[0]: choice.package for choice in choices if choice.installed[0] != choice.package
            },
            gpu=needs.gpu,
            frameworks=tuple(choice.installed[0] for choice in choices),
        )

    def _of_unseen_image(self, request: Request) -> Lock:
        """Only the image can tell its Python, and which of the requirements it lacks."""
        pins = requirements.pins(request.requirements)
        packages = tuple(Package(name, pins[name]) for name in request.varied)
        unknown = sorted({package_name(text) for text in request.requirements} - set(request.varied))
        notes = (f"is taken to have {', '.join(unknown)}, as it was not looked into",) if unknown else ()
        return Lock("", self._target, packages, notes=notes, system=request.system, complete=False, gpu=request.gpu)

    def _check_names(self, request: Request, installation: Installation | None) -> None:
        """A mistyped `--with` is the user's to mend, and no fact about a version."""
        for text in request.requirements:
            wanted, name = Requirement(text), package_name(text)
            if (
                wanted.url
                or wanted.marker
                or "+" in text
                or inherit.supplier(self._catalog, inherit.versions(installation), name)
            ):
                continue
            known = list(releases.known(self._index, self._catalog, name))
            AxisSpec(name, range=wanted.specifier).select(known, pre=True)


def _meant_exactly(request: Request, pins: Mapping[str, str], built: Built) -> dict[str, str]:
    """The pins that are compared with others. A vendor's build that was chosen for one does stand for it."""
    vendors = {choice.installed[0] for choice in built.choices if choice.build.is_vendors}
    return {name: pins[name] for name in pins.keys() - vendors if request.as_found or name in request.varied}
