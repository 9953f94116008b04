"""A package's git repository: the commits between two of its releases, and a wheel of each."""

import contextlib
import os
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from bisect_env.errors import Untestable, UsageError
from bisect_env.host import confinement, files, processes
from bisect_env.supply.pages import name_and_version
from bisect_env.supply.sources import redact

_TAG = re.compile(r"(?:(?P<name>.*?)[-_/@])?v?(?P<version>\d[\w.+]*)")


@dataclass(frozen=True)
class Commit:
    id: str
    title: str


class Repository:
    """It works in a clone, so the user's own checkout is never touched."""

    def __init__(self, address: str, scratch: Path) -> None:
        self._scratch, self._clone = scratch, scratch / "clone"
        shared = ["--shared"] if os.path.isdir(address) else []
        try:
            done = processes.run(["git", "clone", "--quiet", "--bare", *shared, "--", address, self._clone])
        except FileNotFoundError:
            raise UsageError("--repo needs git, which is not on PATH") from None
        if done.returncode:
            raise UsageError(f"--repo: cannot clone it: {redact(' '.join(done.stderr.split()))[-300:]}")

    def tag_of(self, package: str, version: str) -> str | None:
        """Such as v1.2.0, 1.2 or name-v1.2.0. In a repository of several packages, this one's comes first."""
        found = []
        for tag in self._git("tag", "--list").split():
            with contextlib.suppress(InvalidVersion):
                if (parts := _TAG.fullmatch(tag)) and Version(parts["version"]) == Version(Version(version).public):
                    found.append((canonicalize_name(parts["name"] or "") != package, bool(parts["name"]), tag))
        return f"refs/tags/{min(found)[2]}" if found else None

    def between(self, older: str, newer: str) -> list[Commit]:
        """The newer tag's own line of history, from where the two parted: a patch release lives on a branch."""
        line = self._git("log", "--first-parent", "--reverse", "--format=%H %s", f"{older}..{newer}").split("\n")
        start = self._git("log", "-1", "--format=%H %s", f"{line[0][:40]}^") if line[0] else ""
        return [Commit(*each.partition(" ")[::2]) for each in (start.strip(), *line) if each]

    def lay_over(self, commit: Commit, tag: str, site: Path, wheel: Path) -> None:
        """Writes a wheel of the release `tag`, which is unpacked in `site`, with its source replaced by the commit's.

        What the release's build had added, such as compiled code, stays wherever the commit has that folder.
        """
        installed = {name: site / name for name, _ in files.walk(site)}
        released = set(self._git("ls-tree", "-r", "-z", "--name-only", tag).split("\0"))
        root = _folder_of_the_package(released, installed)
        tops = {name.partition("/")[0] for name in installed if root + name in released}
        with self._checked_out(commit) as tree:
            found = files.walk(tree / root) if (tree / root).is_dir() else ()
            own = {name: tree / root / name for name, _ in found if name.partition("/")[0] in tops}
            own = {name: path for name, path in own.items() if not path.is_symlink()}
            folders, released_here = set(map(os.path.dirname, own)), {name.removeprefix(root) for name in released}
            built = {
                name: path
                for name, path in installed.items()
                if name.partition("/")[0] not in tops
                or (name not in released_here and os.path.dirname(name) in folders)
            }
            _write_wheel(wheel, built | own)

    def build(self, commit: Commit, command: str, package: str, into: Path, writable: tuple[str, ...]) -> None:
        """Runs the user's command, confined, in a checkout. It must leave the package's wheel in dist/."""
        with self._checked_out(commit) as tree:
            (tree.parent / "tmp").mkdir()
            rules = confinement.rules(tree.parent, writable)
            env = os.environ | {"TMPDIR": str(tree.parent / "tmp")}
            done = processes.run(confinement.confined(["sh", "-c", command], rules), env=env, cwd=tree)
            made = [path for path in tree.glob("dist/*.whl") if (name_and_version(path.name) or [""])[0] == package]
            if done.returncode or len(made) != 1:
                said = " ".join((done.stderr or done.stdout).split())[-200:]
                raise Untestable(
                    f"--build failed: {said}" if done.returncode else f"--build left no {package} wheel in dist/"
                )
            made[0].rename(into / made[0].name)

    @contextlib.contextmanager
    def _checked_out(self, commit: Commit) -> Iterator[Path]:
        """With its history, from which many builds take the version."""
        tree = self._scratch / "work/tree"
        try:
            self._git("clone", "--quiet", "--shared", "--no-checkout", ".", str(tree))
            self._git("-C", str(tree), "checkout", "--quiet", "--detach", commit.id)
            yield tree
        finally:
            files.remove_tree(tree.parent)

    def _git(self, *words: str) -> str:
        done = processes.run(["git", "-C", self._clone, *words])
        if done.returncode:
            raise Untestable(f"git failed: {' '.join(done.stderr.split())[-200:]}")
        return done.stdout


def _folder_of_the_package(tracked: set[str], installed: Mapping[str, Path]) -> str:
    """Such as `src/`: the one below which most of the installed modules are found."""
    splits = (
        (name[:at], name[at:]) for name in tracked for at in (0, *(slash.end() for slash in re.finditer("/", name)))
    )
    counts = Counter(folder for folder, rest in splits if rest.endswith(".py") and rest in installed)
    if not counts:
        raise Untestable("the repository has none of the package's modules")
    return max(sorted(counts), key=counts.__getitem__)


def _write_wheel(wheel: Path, members: Mapping[str, Path]) -> None:
    record = next(name for name in members if re.fullmatch(r"[^/]+\.dist-info/RECORD", name))
    with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as archive:
        for name in sorted(members.keys() - {record}):
            archive.write(members[name], name)
        archive.writestr(record, "".join('"{}",,\n'.format(name.replace('"', '""')) for name in sorted(members)))
