"""A lock as a virtual environment that works wherever it is put. Each run gets a new one, so none sees another's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bisect_env.backends import hiding
from bisect_env.backends.base import Supplies
from bisect_env.model.environment import Installation, Lock
from bisect_env.settings.layers import axis_names
from bisect_env.supply import pythons
from bisect_env.supply.conda import Prefix
from bisect_env.supply.entries import Stamps
from bisect_env.supply.packages import site_packages
from bisect_env.supply.unpack import Python

LIBRARIES_IN_IMAGE = "/opt/libraries"
# Reaches a child Python that was given another PYTHONPATH. Outside a run it does nothing.
_STARTUP = (
    'import os; _p = os.environ.get("BISECT_ENV_STARTUP"); '
    '_p and exec(compile(open(_p).read(), _p, "exec"), {"__file__": _p, "__name__": "_startup"})\n'
)


@dataclass(frozen=True)
class SearchPaths:
    programs: tuple[str, ...]
    libraries: tuple[str, ...]

    def variables(self, programs_after: str, libraries_after: Sequence[str]) -> dict[str, str]:
        joined = {"PATH": (*self.programs, programs_after), "LD_LIBRARY_PATH": (*self.libraries, *libraries_after)}
        return {name: text for name, parts in joined.items() if (text := ":".join(filter(None, parts)))}


def assemble(root: Path, lock: Lock, supplies: Supplies, python: str, installation: Installation | None) -> Stamps:
    """`python` is the interpreter's path as the probe will see it. Returns the files that are shared."""
    if lock.system.conda:
        supplies.conda.claim(lock.system.conda, lock.target, root.parent)
    linked = supplies.packages.link(
        lock, root, _on_this_host(lock, supplies, python), bytecode=not lock.system.prebuilt
    )
    hiding.check_installed(root / site_packages(lock.python), varied(lock, supplies))
    (root / site_packages(lock.python) / "zz-bisect-env.pth").write_text(_STARTUP)
    (root / "bin").mkdir(exist_ok=True)
    for name in ("python", "python3", f"python{lock.python}"):
        (root / "bin" / name).unlink(missing_ok=True)
        (root / "bin" / name).symlink_to(python)
    (root / "pyvenv.cfg").write_text(f"home = {PurePosixPath(python).parent}\ninclude-system-site-packages = false\n")
    if installation:
        lines = [f"import site; site.addsitedir({site!a})\n" for site in installation.sites]
        (root / site_packages(lock.python) / "zz-inherited.pth").write_text("".join(lines))
    return linked


def varied(lock: Lock, supplies: Supplies) -> set[str]:
    """The packages on an axis, under the names that they are installed by."""
    names = set(axis_names(supplies.settings))
    return names | {name for pair in lock.stands_for.items() if names & set(pair) for name in pair}


def fetch(lock: Lock, supplies: Supplies, python: str) -> None:
    """The slow part of `assemble`."""
    with supplies.cache.scratch() as holder:
        supplies.packages.fetch(lock, holder, _on_this_host(lock, supplies, python), bytecode=not lock.system.prebuilt)


def _on_this_host(lock: Lock, supplies: Supplies, python: str) -> Python:
    def find() -> Path:
        if Path(python).is_file() and not lock.system.prebuilt and not python.startswith(pythons.IN_IMAGE):
            return Path(python)
        return pythons.fetched(supplies.conda, lock.python, lock.target).executable

    return find


def system_libraries(lock: Lock, supplies: Supplies) -> Prefix | None:
    return supplies.conda.prefix(lock.system.conda, lock.target, LIBRARIES_IN_IMAGE) if lock.system.conda else None


def search_paths(root: Path, seen_at: str, lock: Lock, libraries_at: str | None) -> SearchPaths:
    """For the environment in `root`, which the probe sees at `seen_at`."""

    def folders(kind: str) -> list[str]:
        pattern = f"{site_packages(lock.python)}/nvidia/*/{kind}"
        wheels = sorted(root.glob(pattern)) if lock.system.wheel_libraries else []
        system = [f"{libraries_at}/{kind}"] if libraries_at else []
        return [*(f"{seen_at}/{path.relative_to(root)}" for path in wheels), *system]

    return SearchPaths((f"{seen_at}/bin", *folders("bin")), tuple(folders("lib")))
