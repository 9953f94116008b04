"""Turns the choice of a build into requirements, and into what must lie below them."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from bisect_env.model.environment import Distribution, System, Target
from bisect_env.resolve import requirements
from bisect_env.resolve.builds import Builds, Choice
from bisect_env.resolve.solver import Problem
from bisect_env.resolve.vendors import Offer
from bisect_env.settings.catalog import Catalog


class Outfitter:
    def __init__(self, catalog: Catalog, builds: Builds, target: Target) -> None:
        self._catalog = catalog
        self._builds = builds
        self._target = target

    def packages(self, problem: Problem, choice: Choice, offer: Offer | None) -> Problem:
        """`problem`, with the framework pinned to this build."""
        build, (name, version) = choice.build, choice.installed
        rules = [text for rule in self._builds.rules(choice) for text in rule.constraints]
        wanted = [text.format(version=version.base_version) for text in build.with_]
        constraints = [text.format(version=version.base_version) for text in (*rules, *build.constraints)]
        problem = self.placed(problem, choice, offer).within(*constraints)
        if not any(each.url for each in requirements.named(problem.requirements, name)):
            wanted.append(requirements.pin(name, version, build.extras))
        elif build.extras:
            wanted.append(f"{name}[{','.join(build.extras)}]")
        if offer:
            wanted.append(requirements.pin(offer.name, offer.version))
        return self.with_system_cudnn(problem.requiring(*wanted), choice)

    def placed(self, problem: Problem, choice: Choice, offer: Offer | None) -> Problem:
        """With the build's pages and image. Under another name, it also meets requirements of the framework's own."""
        unwanted = [*choice.build.without, *(name for rule in self._builds.rules(choice) for name in rule.without)]
        left_out = [name for name in unwanted if not requirements.named(problem.requirements, name)]
        problem = replace(problem, excludes=tuple(dict.fromkeys((*problem.excludes, *left_out))))
        if choice.installed[0] != choice.framework:
            number = choice.version if choice.package == choice.framework else requirements.upstream(choice.version)
            given = {**problem.given, choice.framework: Distribution(choice.framework, str(number))}
            problem = replace(problem, given=given, movable=problem.movable - {choice.framework})
        if offer:
            problem = replace(problem, find_links=tuple(dict.fromkeys((*problem.find_links, *offer.pages))))
        if (image := _image(choice)) and problem.target is None:
            known = self._catalog.images.glibc
            glibc = known.get(image) or known.get(image.rpartition(":")[0]) or known["other"]
            problem = replace(problem, target=replace(self._target, glibc=glibc))
        return problem

    def with_system_cudnn(self, problem: Problem, choice: Choice) -> Problem:
        cudnn, cuda = choice.libraries.get("cudnn"), choice.build.cuda
        if choice.build.libraries != "system" or not cuda or not cudnn or self._is_condas(cudnn):
            return problem
        brought = [name.format(cuda=Version(cuda).major) for name in self._catalog.cudnn.brings]
        problem = replace(problem, excludes=(*problem.excludes, *brought))
        return problem.requiring(requirements.pin(self._builds.libraries.cudnn_wheel(cuda), cudnn))

    def system(self, asked: System, choices: Sequence[Choice], *, layered: bool) -> System:
        """`layered`: an installation lies below, which is the system whatever the builds would like."""
        conda = [spec for choice in choices for spec in self._conda(choice)]
        apt = [name for choice in choices for rule in self._builds.rules(choice) for name in rule.apt]
        image = next(filter(None, map(_image, choices)), None)
        return replace(
            asked,
            image=asked.image if layered else asked.image or image,
            conda=tuple(dict.fromkeys((*asked.conda, *conda))),
            apt=tuple(sorted({*asked.apt, *(() if layered else apt)})),
            wheel_libraries=asked.wheel_libraries
            or any(each.build.wheel_libraries or (layered and bool(each.build.cuda)) for each in choices),
        )

    def _conda(self, choice: Choice) -> list[str]:
        cudnn, cuda = choice.libraries.get("cudnn"), choice.build.cuda
        if choice.build.libraries != "system" or not cuda:
            return []
        toolkit = self._catalog.cuda.conda.get(cuda, ())
        return [*toolkit, f"{self._catalog.cudnn.conda_package}={cudnn}"] if self._is_condas(cudnn) else [*toolkit]

    def _is_condas(self, cudnn: str | None) -> bool:
        return cudnn in self._catalog.cudnn.conda


def _image(choice: Choice) -> str | None:
    return choice.build.image and choice.build.image.format(rocm=choice.build.rocm)
