"""Which releases of CUDA, cuDNN and ROCm are available, and which of them a set of packages holds."""

import fnmatch
from collections.abc import Iterable, Mapping

from packaging.version import Version

from bisect_env.model.environment import Target
from bisect_env.resolve import wheels
from bisect_env.resolve.requirements import series
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.facts import Build, within
from bisect_env.supply import pythons
from bisect_env.supply.index import Index


def can_replace(built_with: str | Version, cudnn: str | Version) -> bool:
    """The rule that TensorFlow, XLA and PyTorch share: the same major version, and no older minor one."""
    floor, other = Version(str(built_with)), Version(str(cudnn))
    return other.major == floor.major and other.minor >= floor.minor


class Libraries:
    def __init__(self, catalog: Catalog, index: Index, target: Target) -> None:
        self._catalog = catalog
        self._index = index
        self._target = target
        self._wheels: dict[str, list[Version]] = {}

    def cudnn_wheel(self, cuda: str) -> str:
        """The name of the package that holds cuDNN for that CUDA."""
        return self._catalog.cudnn.wheel.format(cuda=Version(cuda).major)

    def cudnn_releases(self, build: Build) -> list[Version]:
        """Lists the cuDNN releases for a build's CUDA. Only a build that looks on the system can use conda-forge's."""
        assert build.cuda
        conda = self._catalog.cudnn.conda if build.libraries == "system" else {}
        from_conda = [Version(release) for release, cuda in conda.items() if within(build.cuda, cuda)]
        has_wheels = Version(build.cuda) >= min(map(Version, self._catalog.cudnn.wheels_for))
        return sorted({*from_conda, *(self.releases(self.cudnn_wheel(build.cuda)) if has_wheels else ())})

    def all_releases(self, library: str) -> list[Version]:
        """Sorted. A cuDNN release is there once for each major version of CUDA that it was made for."""
        if library == "cudnn":
            facts = self._catalog.cudnn
            from_wheels = (release for cuda in facts.wheels_for for release in self.releases(self.cudnn_wheel(cuda)))
            return sorted([*map(Version, facts.conda), *from_wheels])
        builds = [build for framework in self._catalog.frameworks.values() for build in framework.all_builds]
        named = {getattr(build, library) for build in builds} - {None}
        if library == "cuda":
            named |= {*self._catalog.cuda.conda, *self.toolkit_series()}
        return sorted(set(map(Version, named)))

    def toolkit_series(self) -> list[str]:
        """The CUDA releases, such as 12.4, that can be installed from wheels."""
        return list(dict.fromkeys(map(series, self.releases(self._catalog.cuda.toolkit_wheel))))

    def releases(self, wheel: str) -> list[Version]:
        """Lists a wheel's releases that can be installed. NVIDIA's 0.x releases are placeholders."""
        if wheel not in self._wheels:
            self._wheels[wheel] = [
                version
                for version, files in self._index.releases(wheel).items()
                if version.major and not version.is_prerelease
                if any(not file.yanked for file in wheels.usable(files, pythons.RUNNING, self._target))
            ]
        return self._wheels[wheel]

    def cudnn_among(self, names: Iterable[str]) -> list[str]:
        return _matching(names, [self._catalog.cudnn.wheel.format(cuda="[0-9]*")])

    def found_in(self, versions: Mapping[str, str]) -> dict[str, str]:
        """The versions of `cuda` and `cudnn` among these packages. One that is there twice is left out."""
        found = {"cuda": _matching(versions, self._catalog.cuda.runtime_wheels), "cudnn": self.cudnn_among(versions)}
        return {library: versions[names[0]] for library, names in found.items() if len(names) == 1}


def _matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    return sorted(name for name in names if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns))
