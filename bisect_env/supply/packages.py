"""Each wheel, unpacked once into the cache, and hard-linked from there into any number of environments."""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bisect_env.errors import InfrastructureError
from bisect_env.host import bundled, files, processes
from bisect_env.host.cache import Cache
from bisect_env.model.codec import digest
from bisect_env.model.environment import Lock, Package
from bisect_env.supply import uv

_DOWNLOADS_AT_ONCE = 6
_MANIFEST = "manifest.json"
_SITE, _PREFIX = "site", "prefix"
_SHEBANG = re.compile(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!.*python.*\n")

Python = Callable[[], Path]
"""Gives an interpreter of the lock's version that runs on this host. Asking may fetch one."""


def site_packages(python: str) -> str:
    return f"lib/python{python}/site-packages"


def requirement_line(package: Package) -> str:
    hashes = [f"--hash={each}" for each in package.hashes if each.startswith("sha256:")]
    return " \\\n    ".join([package.requirement, *(hashes if len(hashes) == len(package.hashes) else ())]) + "\n"


class Packages:
    def __init__(self, runner: uv.Uv, cache: Cache, *, always_compile: bool = False) -> None:
        """Bytecode is made when a wheel is used a second time, as one run imports too little of it to gain."""
        self._uv = runner
        self._cache = cache
        self._compile_from = 1 if always_compile else 2
        self._uses: Counter[tuple[Path, str]] = Counter()

    def link(self, lock: Lock, root: Path, python: Python, *, bytecode: bool = True) -> None:
        """Fill the prefix `root`. Where two wheels have one file, the later name wins, as with pip."""
        site = root / site_packages(lock.python)
        site.mkdir(parents=True)
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            ready = list(pool.map(lambda package: self._ready(package, lock, python, bytecode), lock.packages))
        for entries in ready:
            with self._cache.lock(entries[0].name):
                for entry in entries:
                    _link_tree(entry / _SITE, site)
                    _link_tree(entry / _PREFIX, root)

    def _ready(self, package: Package, lock: Lock, python: Python, bytecode: bool) -> list[Path]:
        """The package's entry and, if it has one, that of its bytecode."""
        one_file = len(package.hashes) == 1 and not package.from_source
        key = digest(package, None if one_file else (lock.python, lock.target))
        entry = self._cache.packages / f"{package.name}-{package.version}-{key[:12]}"
        compiled = entry.with_name(f"{entry.name}.py{lock.python}")
        with self._cache.lock(entry.name):
            if not _is_intact(entry):
                for stale in entry.parent.glob(f"{entry.name}.py*"):
                    files.remove_tree(stale)
                self._unpack(package, lock, python, entry)
            self._uses[entry, lock.python] += 1
            if _is_intact(compiled):
                return [entry, compiled]
            if not bytecode or self._uses[entry, lock.python] < self._compile_from:
                return [entry]
            self._compile(entry, python(), compiled)
            return [entry, compiled]

    def _unpack(self, package: Package, lock: Lock, python: Python, entry: Path) -> None:
        with self._cache.scratch() as scratch:
            draft = scratch / "entry"
            (scratch / "wanted.txt").write_text(requirement_line(package), encoding="utf-8")
            # With no cache of uv's there is one copy of each file, which is ours to check and to evict.
            arguments = ["install", "--no-cache", "--no-deps", "-r", "wanted.txt", f"--prefix={draft / _PREFIX}"]
            arguments += uv.target_arguments(lock.python, lock.target, python() if package.from_source else None)
            arguments.append(f"--no-binary={package.name}" if package.from_source else "--only-binary=:all:")
            arguments += [f"--find-links={link}" for link in lock.vendor.find_links]
            self._uv.pip(arguments, scratch, indexes=lock.vendor.indexes)
            _make_relocatable(draft)
            _seal(draft, entry)

    def _compile(self, entry: Path, interpreter: Path, compiled: Path) -> None:
        with self._cache.scratch() as scratch:
            draft = scratch / "entry"
            draft.mkdir()
            script = bundled.GUEST / "compile_tree.py"
            done = processes.run([interpreter, "-I", "-S", "-B", script, entry / _SITE, draft / _SITE])
            if done.returncode:
                raise InfrastructureError(f"cannot compile {entry.name}: {done.stderr.strip()[-300:]}")
            _seal(draft, compiled)


def _make_relocatable(draft: Path) -> None:
    """uv has laid the files out for the Python that runs this tool."""
    prefix = draft / _PREFIX
    (draft / _SITE).mkdir()
    for site in {path.resolve() for path in prefix.glob("lib*/python*/site-packages")}:
        for child in list(site.iterdir()):
            shutil.move(child, draft / _SITE)
    (prefix / ".lock").unlink(missing_ok=True)
    for script in (path for path in prefix.glob("bin/*") if path.is_file()):
        with script.open("rb") as stream:
            shebang = _SHEBANG.match(stream.read(4096))
        if shebang:
            script.write_bytes(b"#!/usr/bin/env python3\n" + script.read_bytes()[shebang.end() :])


def _seal(draft: Path, entry: Path) -> None:
    for name, info in files.walk(draft):
        if not os.path.islink(draft / name):
            os.chmod(draft / name, 0o555 if info.st_mode & 0o111 else 0o444)
    (draft / _MANIFEST).write_text(json.dumps(_survey(draft)))
    files.remove_tree(entry)
    draft.rename(entry)


def _survey(entry: Path) -> dict[str, list[int]]:
    found = files.walk(entry)
    return {name: [info.st_size, info.st_mtime_ns, info.st_mode] for name, info in found if name != _MANIFEST}


def _is_intact(entry: Path) -> bool:
    """A probe that writes to a linked file writes to the cache's, and root ignores modes."""
    try:
        return bool(json.loads((entry / _MANIFEST).read_bytes()) == _survey(entry))
    except (OSError, ValueError):
        return False


def _link_tree(source: Path, target: Path) -> None:
    if not source.is_dir():
        return
    made = set()
    for name, _ in files.walk(source):
        origin, path = f"{source}/{name}", f"{target}/{name}"
        if (folder := os.path.dirname(path)) not in made:
            os.makedirs(folder, exist_ok=True)
            made.add(folder)
        try:
            os.link(origin, path, follow_symlinks=False)
        except OSError:  # it is there already, or the filesystem has no hard links
            Path(path).unlink(missing_ok=True)
            shutil.copy2(origin, path, follow_symlinks=False)
