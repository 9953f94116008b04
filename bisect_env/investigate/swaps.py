"""Environments between the two sides of a boundary: the bad one, with some of its differences moved."""

from collections.abc import Mapping
from dataclasses import replace

from packaging.version import Version

from bisect_env.errors import NoSolution
from bisect_env.investigate.bench import Bench
from bisect_env.model.environment import Lock

Moves = Mapping[str, str | None]
"""The version to give each package, or `python`, or a GPU library. None takes a package away."""
PYTHON = "python"
LIBRARIES = ("cuda", "cudnn", "rocm")


class Swaps:
    def __init__(self, bench: Bench, good: Lock, bad: Lock) -> None:
        self._bench = bench
        self._good = good
        self._bad = bad

    def lock(self, moves: Moves) -> Lock:
        """Raises Untestable where the packages refuse the mixture."""
        good, bad = self._good, self._bad
        packages = {name: version for name, version in moves.items() if name not in (PYTHON, *LIBRARIES)}
        versions = {name: version for name, version in (bad.versions | packages).items() if version}
        python = moves.get(PYTHON) or bad.python
        # It names the address of a package that came from one, so it takes each from the side that has that version.
        theirs = {package.name: package for package in good.packages if versions.get(package.name) == package.version}
        like = replace(bad, packages=tuple(({package.name: package for package in bad.packages} | theirs).values()))
        lock = self._bench.locks.exact(versions, like, python)
        # What is needed although it was to go has come back, and must do so as the version that was there.
        if back := {
            name: bad.versions[name] for name in lock.versions.keys() - versions.keys() if name in bad.versions
        }:
            lock = self._bench.locks.exact(versions | back, like, python)
        if lock.key == bad.key and not moves.keys() & LIBRARIES:
            raise NoSolution("nothing could be moved")
        return self._with_libraries(lock, moves)

    def between(self, name: str, good: str, bad: str) -> list[str]:
        """The releases of `name` between `good` and `bad`, in that order."""
        if name in LIBRARIES:
            return []
        known = (
            map(Version, self._bench.question.catalog.pythons) if name == PYTHON else self._bench.index.releases(name)
        )
        low, high = sorted(Version(Version(end).public) for end in (good, bad))
        inside = [each for each in known if low < Version(each.public) < high]
        ordered = sorted(
            (each for each in inside if self._bench.settings.pre or not each.is_prerelease),
            reverse=Version(good) > Version(bad),
        )
        return list(map(str, ordered))

    def _with_libraries(self, lock: Lock, moves: Moves) -> Lock:
        """Libraries that are no package come as one prefix or image, so they move as one."""
        good, bad = self._good, self._bad
        if (good.system.conda, good.system.image) == (bad.system.conda, bad.system.image):
            return lock
        differing = {name for name in LIBRARIES if good.libraries.get(name) != bad.libraries.get(name)}
        if differing & moves.keys() and not differing <= moves.keys():
            raise NoSolution("the GPU libraries move only together")
        side = good if differing & moves.keys() else bad
        system = replace(lock.system, conda=side.system.conda, image=side.system.image)
        return replace(lock, system=system, libraries=side.libraries)
