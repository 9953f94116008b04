"""Python interpreters: those that are installed, and conda-forge's."""

import functools
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bisect_env.host import processes
from bisect_env.model.codec import digest
from bisect_env.model.environment import Target
from bisect_env.supply.conda import Conda, Prefix

IN_IMAGE = "/opt/python"
RUNNING = f"{sys.version_info.major}.{sys.version_info.minor}"
# ctypes, ssl and sqlite3 are what a hand-built Python most often lacks, and frameworks import them.
_DESCRIBE = (
    "import bz2, ctypes, lzma, platform, sqlite3, ssl, sys, sysconfig, zlib;"
    "assert platform.python_implementation() == 'CPython' and not sysconfig.get_config_var('Py_GIL_DISABLED');"
    "print(platform.python_version()); print(sys.executable); print(sys.version)"
)


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    identity: str


def specs(version: str) -> list[str]:
    """libstdc++ comes along because wheels expect it and a minimal image lacks it."""
    return [f"python {version}.* *_cp{'ython' if _minor(version) < 13 else version.replace('.', '')}", "libstdcxx-ng"]


def fetched_prefix(conda: Conda, version: str, target: Target) -> Prefix:
    conda.claim(specs(version), target)
    return conda.prefix(specs(version), target, IN_IMAGE)


def fetched(conda: Conda, version: str, target: Target) -> Interpreter:
    prefix = fetched_prefix(conda, version, target)
    return Interpreter(prefix.path / "bin" / f"python{version}", digest(prefix.records))


@functools.cache
def installed(version: str) -> Interpreter | None:
    for candidate in _candidates(version):
        if not os.access(candidate, os.X_OK):
            continue
        done = processes.run([candidate, "-E", "-s", "-S", "-c", _DESCRIBE], cwd=Path("/"))
        lines = done.stdout.splitlines()
        if done.returncode == 0 and len(lines) > 2 and lines[0].startswith(f"{version}."):
            executable = Path(lines[1]).resolve()
            return Interpreter(executable, digest(executable, lines[2:]))
    return None


def _minor(version: str) -> int:
    return int(version.partition(".")[2])


def _candidates(version: str) -> Iterator[Path]:
    name = f"python{version}"
    if version == RUNNING:
        yield Path(sys.base_prefix, "bin", name)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from (Path(folder, name) for folder in os.get_exec_path() if Path(folder) != pyenv / "shims")
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/{name}"))
    yield from sorted(Path.home().glob(f".local/share/uv/python/cpython-{version}.*/bin/{name}"))
