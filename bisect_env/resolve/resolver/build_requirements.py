"""Turns the choice of a build into changes to a problem, and into what the system must provide."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from bisect_env.model.environment import Distribution, System, Target
from bisect_env.resolve import requirements
from bisect_env.resolve.builds import BuildChooser, Choice
from bisect_env.resolve.builds.vendor_indexes import VendorPackage
from bisect_env.resolve.solver import Problem
from bisect_env.settings.catalog import Catalog


class BuildRequirements:
    def __init__(self, catalog: Catalog, builds: BuildChooser, target: Target) -> None:
        self._catalog = catalog
        self._builds = builds
        self._target = target

    def pinned(self, problem: Problem, choice: Choice, vendor_package: VendorPackage | None) -> Problem:
        """`problem`, prepared for this build and with the framework pinned to it."""
        build = choice.build
        name, version = choice.installed
        rules = [text for rule in self._builds.rules(choice) for text in rule.constraints]
        constraints = [text.format(version=version.base_version) for text in (*rules, *build.constraints)]
        wanted = [text.format(version=version.base_version) for text in build.with_]
        if not requirements.has_url(problem.requirements, name):
            wanted.append(requirements.pin(name, version, build.extras))
        elif build.extras:
            wanted.append(requirements.with_extras(name, build.extras))
        if vendor_package:
            wanted.append(requirements.pin(vendor_package.name, vendor_package.version))
        problem = self.prepared(problem, choice, vendor_package).constrained(*constraints).requiring(*wanted)
        return self.with_system_cudnn(problem, choice)

    def prepared(self, problem: Problem, choice: Choice, vendor_package: VendorPackage | None) -> Problem:
        """`problem`, with the build's exclusions, its vendor's pages and its image's glibc. No version is fixed."""
        unwanted = [*choice.build.without, *(name for rule in self._builds.rules(choice) for name in rule.without)]
        left_out = [name for name in unwanted if not requirements.named(problem.requirements, name)]
        problem = replace(problem, excludes=tuple(dict.fromkeys((*problem.excludes, *left_out))))
        if choice.installed[0] != choice.framework:  # tensorflow-cpu must also meet requirements of tensorflow
            version = choice.version if choice.package == choice.framework else requirements.upstream(choice.version)
            given = {**problem.given, choice.framework: Distribution(choice.framework, str(version))}
            problem = replace(problem, given=given, movable=problem.movable - {choice.framework})
        if vendor_package:
            problem = replace(problem, find_links=tuple(dict.fromkeys((*problem.find_links, *vendor_package.pages))))
        if (image := _image(choice)) and problem.target is None:
            problem = replace(problem, target=replace(self._target, glibc=self._catalog.images.glibc_of(image)))
        return problem

    def with_system_cudnn(self, problem: Problem, choice: Choice) -> Problem:
        """A build that uses the system's CUDA gets cuDNN's wheel without its dependencies, if conda-forge lacks it."""
        cudnn, cuda = choice.libraries.get("cudnn"), choice.build.cuda
        if choice.build.libraries != "system" or not cuda or not cudnn or cudnn in self._catalog.cudnn.conda:
            return problem
        dependencies = [name.format(cuda=Version(cuda).major) for name in self._catalog.cudnn.brings]
        problem = replace(problem, excludes=(*problem.excludes, *dependencies))
        return problem.requiring(requirements.pin(self._builds.libraries.cudnn_wheel(cuda), cudnn))

    def system(self, asked: System, choices: Sequence[Choice], *, layered: bool) -> System:
        """`layered`: the environment lies over an installation, whose image and system packages stay as they are."""
        conda = [spec for choice in choices for spec in self._conda_packages(choice)]
        apt = [name for choice in choices for rule in self._builds.rules(choice) for name in rule.apt]
        image = next(filter(None, map(_image, choices)), None)
        needs_paths = any(each.build.wheel_libraries or (layered and each.build.cuda) for each in choices)
        return replace(
            asked,
            image=asked.image if layered else asked.image or image,
            conda=tuple(dict.fromkeys((*asked.conda, *conda))),
            apt=tuple(sorted({*asked.apt, *(() if layered else apt)})),
            wheel_libraries=asked.wheel_libraries or needs_paths,
        )

    def _conda_packages(self, choice: Choice) -> list[str]:
        if choice.build.libraries != "system" or not choice.build.cuda:
            return []
        specs = list(self._catalog.cuda.conda.get(choice.build.cuda, ()))
        if (cudnn := choice.libraries.get("cudnn")) in self._catalog.cudnn.conda:
            specs.append(f"{self._catalog.cudnn.conda_package}={cudnn}")
        return specs


def _image(choice: Choice) -> str | None:
    return choice.build.image and choice.build.image.format(rocm=choice.build.rocm)
