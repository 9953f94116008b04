"""The files of a project: those that git does not ignore, less what tools leave behind."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from bisect_env.host import processes
from bisect_env.host.textfile import skim
from bisect_env.probe.data import Files, is_left_by_a_tool

_Rules = tuple[tuple[Path, Any], ...]
"""Each .gitignore that applies, with its folder, the innermost first."""


def find(root: Path, leave_out: Collection[Path] = ()) -> tuple[Files, list[str]]:
    """Its files, and the links that lead out of it and are not followed. `root` and `leave_out` are real paths."""
    found: Files = {}
    outside_links, our_streams = [], _our_stdout_and_stderr()
    queue: list[tuple[Path, str, tuple[Path, ...]]] = [(root, "", ())]
    for folder, prefix, parents in queue:
        unwanted = {folder: False}
        for path in _from_git(folder) or _walk(folder, ()):
            if path in leave_out or path.suffix == ".pyc" or _is_unwanted(path.parent, unwanted, leave_out):
                continue
            name, real = prefix + str(path.relative_to(folder)), Path(os.path.realpath(path))
            if not real.is_relative_to(root):
                outside_links.append(name)
            elif real.is_dir():  # a link, a submodule or a repository inside this one
                is_a_loop = any(each.is_relative_to(real) for each in (*parents, path.parent))
                if not (is_a_loop or is_left_by_a_tool(real)):
                    queue.append((real, f"{name}/", (*parents, path.parent)))
            elif real.is_file() and not any(os.path.samestat(real.stat(), each) for each in our_streams):
                found[name] = path
    return found, sorted(outside_links)


def _is_unwanted(folder: Path, known: dict[Path, bool], leave_out: Collection[Path]) -> bool:
    if folder not in known:
        is_parent_unwanted = _is_unwanted(folder.parent, known, leave_out)
        known[folder] = is_parent_unwanted or folder in leave_out or is_left_by_a_tool(folder)
    return known[folder]


def _our_stdout_and_stderr() -> list[os.stat_result]:
    """`bisect-env run ... > log` must not make the log a part of the probe."""
    with contextlib.suppress(OSError):
        return [os.fstat(1), os.fstat(2)]
    return []


def _from_git(folder: Path) -> list[Path]:
    """Nothing where git does not know the folder, or ignores all of it."""
    if not (shutil.which("git") and any((each / ".git").exists() for each in (folder, *folder.parents))):
        return []
    words = ["-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    own = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
    done = processes.run(["git", *words], cwd=folder, env=own)
    return [] if done.returncode else [folder / name for name in done.stdout.split("\0") if name.strip("./")]


def _walk(folder: Path, rules: _Rules) -> Iterator[Path]:
    """Lists files as git would, where there is no repository."""
    if (folder / ".gitignore").is_file():
        rules = ((folder, _read_gitignore(folder / ".gitignore")), *rules)
    for path in sorted(folder.glob("*")):
        is_folder = path.is_dir() and not path.is_symlink()
        if path.name == ".git" or _is_ignored(path, "/" if is_folder else "", rules):
            continue
        if not is_folder:
            yield path
        elif not is_left_by_a_tool(path):
            yield from _walk(path, rules)


def _read_gitignore(path: Path) -> Any:
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in skim(path).splitlines():
        with contextlib.suppress(ValueError):  # git passes over a pattern that it cannot read
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def _is_ignored(path: Path, suffix: str, rules: _Rules) -> bool:
    for base, spec in rules:
        if (ignored := spec.check_file(f"{path.relative_to(base)}{suffix}").include) is not None:
            return bool(ignored)
    return False
