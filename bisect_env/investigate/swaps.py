"""Environments between the two sides of a boundary: the bad one, with some of its differences moved."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from packaging.version import Version

from bisect_env.errors import NoSolution
from bisect_env.investigate.session import Session
from bisect_env.model.environment import Lock
from bisect_env.resolve.releases import is_yanked

Moves = Mapping[str, str | None]
"""The version or address to give each package, or `python`, or a GPU library. None takes a package away."""
PYTHON = "python"
LIBRARIES = ("cuda", "cudnn", "rocm")


class Swaps:
    def __init__(self, session: Session, good: Lock, bad: Lock) -> None:
        self._session = session
        self._catalog = session.question.catalog
        self._good = good
        self._bad = bad
        # A GPU build on a CPU does no more than load these, and each is hundreds of megabytes.
        varied = {*good.versions, *bad.versions} if session.gpu is None else ()
        self._idle_gpu_wheels = set(filter(self._catalog.cuda.is_wheel, varied))

    def suspects(self, names: Collection[str]) -> list[str]:
        return [name for name in names if name not in self._idle_gpu_wheels] or list(names)

    def is_framework(self, name: str) -> bool:
        return self._catalog.framework_of(name) is not None

    def is_yanked(self, name: str, version: str) -> bool:
        releases = {} if name in (PYTHON, *LIBRARIES) else self._session.index.releases(name)
        return any(str(each) == version and is_yanked(files) for each, files in releases.items())

    def lock(self, moves: Moves, following: Iterable[str] = ()) -> Lock:
        """Those in `following` move only as far as they must. Raises Untestable where the mixture is refused."""
        good, bad = self._good, self._bad
        loose = {*following, *self._idle_gpu_wheels} - moves.keys()
        packages = {name: version for name, version in moves.items() if name not in (PYTHON, *LIBRARIES)}
        theirs = {each.name: each for each in good.packages if (moves.get(each.name) or "") in (each.version, each.url)}
        packages |= {name: package.version for name, package in theirs.items()}
        versions = {name: version for name, version in (bad.versions | packages).items() if version}
        python = moves.get(PYTHON) or bad.python
        known = {package.name: package for package in bad.packages} | theirs
        like = replace(bad, packages=tuple(known.values()), overridden=(*bad.overridden, *good.overridden))
        lock = self._session.locks.exact(versions, like, python, loose)
        # What is needed although it was to go has come back, and must do so as the version that was there.
        if back := (lock.versions.keys() - versions.keys()) & bad.versions.keys():
            lock = self._session.locks.exact(
                versions | {name: bad.versions[name] for name in back}, like, python, loose
            )
        return self._with_libraries(lock, moves)

    def between(self, name: str, one: str, other: str) -> list[str]:
        """The releases of `name` that lie between two, from `one` towards `other`."""
        if name in LIBRARIES or "://" in one + other:
            return []
        known = map(Version, self._catalog.pythons) if name == PYTHON else self._session.index.releases(name)
        low, high = sorted(Version(Version(end).public) for end in (one, other))
        inside = [each for each in known if low < Version(each.public) < high]
        wanted = [each for each in inside if self._session.settings.pre or not each.is_prerelease]
        return list(map(str, sorted(wanted, reverse=Version(one) > Version(other))))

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
