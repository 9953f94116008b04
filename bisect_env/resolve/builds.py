"""Chooses the build of a framework's release for a device, from the bundled facts, or says why there is none."""

import contextlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from bisect_env.errors import NoSolution
from bisect_env.model.environment import Gpu, Target
from bisect_env.resolve import hardware
from bisect_env.resolve.hardware import NAMES
from bisect_env.resolve.libraries import Libraries, can_replace
from bisect_env.resolve.requirements import extras_of, package_name
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.facts import Build, Rule, within
from bisect_env.supply.index import Index

PLAIN = Build()
"""The package as the index has it, with nothing known of it."""


@dataclass(frozen=True)
class Needs:
    gpu: Gpu | None
    libraries: Mapping[str, str] = field(default_factory=dict)
    """Version specifiers."""
    extras: Collection[str] = ()
    """Those that the user has given the framework."""
    as_named: bool = False
    """Nothing may be added to the package or put in its place."""


@dataclass(frozen=True)
class Choice:
    framework: str
    package: str
    """The name under which it was asked for."""
    version: Version
    build: Build = PLAIN
    libraries: Mapping[str, str] = field(default_factory=dict)
    """The versions that the facts lead one to expect."""
    passed_over: str | None = None
    """Why this is not the usual build."""

    def __str__(self) -> str:
        return f"{self.package} {self.version}"

    @property
    def installed(self) -> tuple[str, Version]:
        """The name and version that take the place of those asked for."""
        if self.package != self.framework or not self.build.package:
            return self.package, self.version
        return self.build.package, _own_number(self.build, self.version, 3) or self.version


class Builds:
    def __init__(self, catalog: Catalog, index: Index, target: Target) -> None:
        self.libraries = Libraries(catalog, index, target)
        self._catalog = catalog
        self._index = index
        self._target = target
        self._rows = {name: framework.all_builds for name, framework in catalog.frameworks.items()}

    def choices(self, package: str, version: Version, needs: Needs) -> list[Choice]:
        """The best first. Raises NoSolution if there is none."""
        plain = Choice(self._catalog.framework_of(package) or package, package, version)
        for rule in self.rules(plain):
            if not within(self._target.glibc, rule.glibc):
                raise NoSolution(
                    f"{plain} needs glibc {rule.glibc}, not {self._target.glibc}: take an older --base-image"
                )
        if needs.gpu is None:
            found = [*(replace(plain, build=build) for build in self._published(plain, "cpu", ())), plain]
        else:
            found = self._fitting(plain, self._for_gpu(plain, needs.gpu, needs), needs.gpu, needs)
        if needs.as_named:
            return [_as_named(found) or plain]
        return found[:1] if version.local else found

    def inherited(self, package: str, installed: Mapping[str, str], needs: Needs) -> Choice:
        """Its own wheels tell what it was built with. Whether it runs on the GPU is for the run to show."""
        plain = Choice(self._catalog.framework_of(package) or package, package, Version(installed[package]))
        if needs.gpu is None or not needs.libraries:
            return plain
        found, wheels = self.libraries.found_in(installed), self.libraries.cudnn_among(installed)
        if needs.libraries.keys() != {"cudnn"} or "cudnn" not in found:
            names = " and ".join(NAMES[library] for library in needs.libraries)
            raise NoSolution(f"{names} cannot be moved under the inherited {plain}")
        major = re.sub(r"\D", "", wheels[0])
        build = Build(cuda=found.get("cuda", major), cudnn=found["cudnn"])
        choice = replace(plain, build=build)
        return replace(choice, libraries={"cudnn": self._cudnn(choice, needs.gpu, needs)})

    def needs_of(self, package: str, needs: Needs, wanted: Sequence[str]) -> Needs:
        """Among the requirements `wanted`. A package for the CPU may serve beside a framework that uses the GPU."""
        names = set(map(package_name, wanted))
        if not self._catalog.uses_gpu([package]) and self._catalog.uses_gpu(names | {package}):
            return Needs(None, as_named=needs.as_named)
        return replace(needs, extras=extras_of(wanted, package))

    def usable(self, package: str, versions: Iterable[Version], needs: Needs) -> dict[Version, Choice]:
        """For a framework that is free to move. On CUDA it stays with the index's builds if it has any that fit."""
        found = {}
        for version in versions:
            with contextlib.suppress(NoSolution):
                found[version] = self.choices(package, version, needs)[0]
        near = {version: choice for version, choice in found.items() if not choice.build.is_vendors}
        return near if near and needs.gpu and needs.gpu.kind == "cuda" else found

    def rules(self, choice: Choice) -> list[Rule]:
        return [
            rule for rule in self._catalog.frameworks[choice.framework].rules if within(choice.version, rule.versions)
        ]

    def _published(self, plain: Choice, device: str, extras: Collection[str]) -> list[Build]:
        rows = [build for build in self._rows[plain.framework] if _covers(build, plain)]
        # Any build runs on the CPU, so there a local tag may name one for a GPU.
        rows = [build for build in rows if build.device == device or (plain.version.local and device == "cpu")]
        if plain.version.local:
            rows = [build for build in rows if build.tag == plain.version.local]
        if own := {extra for extra in extras if extra.startswith(device)}:
            rows = [build for build in rows if own <= set(build.extras)]
        if self._index.is_own(plain.package, plain.version):
            # The user's own file must be the one that is tested.
            kept = (build for build in rows if plain.version.local or build.binary or not build.is_vendors)
            named = (build for build in kept if plain.package != plain.framework or not build.package)
            return [
                build if build.binary else build.model_copy(update={"index": None, "find_links": None})
                for build in named
            ]
        return rows

    def _for_gpu(self, plain: Choice, gpu: Gpu, needs: Needs) -> list[Build]:
        framework = self._catalog.frameworks[plain.framework]
        if gpu.kind not in framework.packages.get(plain.package, (gpu.kind,)):
            raise NoSolution(f"{plain.package} cannot use a {NAMES[gpu.kind]} GPU: ask for {plain.framework}")
        if rows := self._published(plain, gpu.kind, needs.extras):
            return rows
        users_own = plain.version.local or self._index.is_own(plain.package, plain.version)
        if users_own or any(extra.startswith(gpu.kind) for extra in needs.extras) or not framework.builds:
            return [PLAIN]
        raise NoSolution(f"{plain} has no known {NAMES[gpu.kind]} build")

    def _fitting(self, plain: Choice, rows: list[Build], gpu: Gpu, needs: Needs) -> list[Choice]:
        if rows == [PLAIN]:
            return [plain]
        reasons: list[str | None] = []
        found = []
        for build in rows:
            platform = self._platforms(build, gpu.kind, needs.libraries.get(gpu.kind, ""))
            if not platform:
                continue
            cudnn = {"cudnn": build.cudnn} if build.cudnn else {}
            obstacles = [hardware.obstacle(self._catalog, gpu, build, {gpu.kind: each, **cudnn}) for each in platform]
            if None in obstacles:
                libraries = {gpu.kind: platform[obstacles.index(None)], **cudnn}
                found.append(replace(plain, build=build, libraries=libraries, passed_over=next(iter(reasons), None)))
            else:
                reasons.append(obstacles[0])
        if not found:
            raise NoSolution(f"{plain} {reasons[0] if reasons else _built_for(rows, gpu.kind)}")
        if gpu.kind == "cuda" and ("cudnn" in needs.libraries or found[0].build.libraries == "system"):
            # The build must not change with cuDNN, or the axis would vary two things.
            return [replace(found[0], libraries={**found[0].libraries, "cudnn": self._cudnn(found[0], gpu, needs)})]
        return found

    def _platforms(self, build: Build, kind: str, wanted: str) -> list[str]:
        """The wanted releases of CUDA or ROCm that `build` runs on, its own first."""
        own: str = getattr(build, kind)
        later = self.libraries.toolkit_series() if build.floats and kind == "cuda" else []
        same_major = (
            each for each in later if Version(each).major == Version(own).major and Version(each) > Version(own)
        )
        return [each for each in (own, *same_major) if within(each, wanted)]

    def _cudnn(self, choice: Choice, gpu: Gpu, needs: Needs) -> str:
        build, wanted = choice.build, needs.libraries.get("cudnn", "")
        if build.libraries == "static":
            raise NoSolution(f"{choice} has cuDNN {build.cudnn} statically linked, so cuDNN cannot move")
        if build.libraries == "bundled":
            raise NoSolution(f"{choice} has its cuDNN inside its own wheel, so cuDNN cannot move")
        asked = [each for each in self.libraries.cudnn_releases(build) if within(each, wanted)]
        loadable = [each for each in asked if not build.cudnn or can_replace(build.cudnn, each)]
        if build.cudnn and not loadable and (asked or wanted.startswith("==")):
            floor = Version(build.cudnn)
            if asked or not can_replace(floor, wanted.strip("=.*")):
                raise NoSolution(f"{choice} needs cuDNN {floor.major}.{floor.minor} or a later {floor.major}.x")
        if not loadable:
            raise NoSolution(f"{choice} has CUDA {build.cuda}, for which no cuDNN{wanted} can be had")
        allowed = hardware.ranges(self._catalog, gpu).cudnn
        if not (fitting := [each for each in loadable if within(each, allowed)]):
            raise NoSolution(f"cuDNN {loadable[0]} has no code for {gpu.architecture}, which needs cuDNN {allowed}")
        return str(max(each for each in fitting if each.release[:2] == fitting[0].release[:2]))


def _as_named(choices: Iterable[Choice]) -> Choice | None:
    for choice in choices:
        build = choice.build
        if choice.installed[0] == choice.package and (not build.is_vendors or choice.version.local):
            return replace(choice, build=build.model_copy(update={"with_": (), "constraints": (), "extras": ()}))
    return None


def _covers(build: Build, plain: Choice) -> bool:
    is_other_name = plain.package != plain.framework
    if is_other_name and build.device == "cpu":
        return False
    numbered = not build.releases or _own_number(build, plain.version, None if is_other_name else 3) is not None
    return numbered and within(plain.version, build.versions)


def _own_number(build: Build, version: Version, digits: int | None) -> Version | None:
    if version.is_postrelease:
        return None
    same = (each for each in map(Version, build.releases) if each.release[:digits] == version.release[:digits])
    return next(same, None)


def _built_for(rows: list[Build], kind: str) -> str:
    targets = {getattr(build, kind): " or a later minor release" if build.floats else "" for build in rows}
    return f"is built only for {NAMES[kind]} " + ", ".join(
        each + targets[each] for each in sorted(targets, key=Version)
    )
