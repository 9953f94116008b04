"""--inherit: describes an installation of this host, and what a container needs in order to run it."""

import os
import shutil
from pathlib import Path

from bisect_env.errors import UsageError
from bisect_env.host import bundled, files, processes
from bisect_env.model import codec
from bisect_env.model.environment import Installation

_MAYBE_LINKS = ("/bin", "/sbin", "/lib", "/lib64")
_SYSTEM = ("/usr", "/etc/alternatives", "/etc/ld.so.cache", *_MAYBE_LINKS)


def describe(python: str) -> Installation:
    executable = shutil.which(os.path.expanduser(python))
    if executable is None:
        raise UsageError(
            f"--inherit: there is no program {python}", 'Name a Python, as with --inherit "$(which python3)".'
        )
    done = processes.run([os.path.abspath(executable), "-E", "-B", bundled.GUEST / "describe.py"])
    try:
        return codec.loads(Installation, done.stdout)
    except ValueError:
        raise UsageError(f"--inherit: {python} is not a working Python 3.5 or later: {done.stderr[-300:]}") from None


def paths_to_mount(installation: Installation) -> list[str]:
    """The installation and the system that it was linked against, less each path that is inside another."""
    system = [path for path in _SYSTEM if os.path.exists(path) and not os.path.islink(path)]
    own = [path for path in installation.prefixes if path != "/" and os.path.exists(path)]
    wanted = {*system, *own, *map(os.path.realpath, own)}
    covered = {*wanted, *filter(os.path.islink, _MAYBE_LINKS)}
    return sorted(path for path in wanted if covered.isdisjoint(map(str, Path(path).parents)))


def root_links() -> dict[str, str]:
    """The links in this host's root folder, such as bin to usr/bin."""
    return {path.lstrip("/"): os.readlink(path) for path in _MAYBE_LINKS if os.path.islink(path)}


def write_image_root(root: Path) -> None:
    """The files of the almost empty image over which `paths_to_mount` are mounted."""
    for name, target in root_links().items():
        (root / name).symlink_to(target)
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    files.write_atomically(root / "etc/passwd", "nobody:x:65534:65534::/probe/home:/bin/sh\n")
