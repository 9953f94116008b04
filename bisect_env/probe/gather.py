"""Describes a command, or a script in a project, by the files that its words name."""

import contextlib
import glob
import itertools
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from bisect_env.errors import UsageError
from bisect_env.model.probe import PROGRAMS, Probe
from bisect_env.probe import command as commands
from bisect_env.probe import data, fields, load, made, needs
from bisect_env.probe.project import Project
from bisect_env.probe.source import Import, Source

Values = Mapping[str, Sequence[str]]
"""Every text that each `{name}` can have."""
_CHECKS = {"test", "[", "[[", "diff", "cmp", "grep", "exit", "false", "unittest", "doctest"}
_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


class Gathering:
    def __init__(self, root: Path, project: Project | None, values: Values) -> None:
        self.files: data.Files = dict(project.files) if project else {}
        self.sources: dict[Path, Source] = {}
        self.words: list[str] = []
        """With each field filled in every way, and with those of the shell scripts that they name."""
        self._root, self._project, self._values = root, project, values
        self._folders = [root / path for path in project.import_paths] if project else [root]
        self._places: dict[str, str] = {}
        self._needed: set[str] = set()
        self._local: set[str] = set()

    def command(self, command: Sequence[str], args: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Take in what they name. Returns them with the paths that a run has."""
        words = [*commands.words_of(command), *args]
        moved = {word: self._take(word) for word in words}
        texts = (text for name in sorted(fields.names(words)) for text in self._values.get(name, ()))
        self._places = {text: place for text in texts if (place := self._take(text)) != text}
        self.words = [self._take(each) for word in words for each in self._filled(moved[word])]
        self._read_what_runs(is_command=bool(command))
        rewritten = [moved.get(word, word) for word in command]
        if fields.is_for_a_shell(command):
            rewritten[2] = _with_words_replaced(rewritten[2], moved)
        return tuple(rewritten), tuple(moved[word] for word in args)

    def script(self, name: str, path: Path, source: Source) -> None:
        sources, needed, local = load.follow_imports(path, source, self._folders)
        self._needed |= needed
        self._local |= local
        self.sources |= sources
        if self._project and path.is_relative_to(self._root):  # the rest is there, or is ignored
            self.files[name] = path
            return
        strings = set().union(*(each.strings for each in sources.values()))
        beside = data.named_in_source(strings, path.parent) | load.package_data(sources, path.parent)
        for file in [*beside.values(), *sources]:
            if file.is_relative_to(path.parent):
                self.files[str(PurePosixPath(name).parent / file.relative_to(path.parent))] = file
            elif not self._project:
                self.files[str(file.relative_to(self._root))] = file
        if not self._project:
            self.files |= data.named_in_source(strings, self._root)

    def described(self, script: str, command: tuple[str, ...], args: tuple[str, ...]) -> Probe:
        sources, checks = self.sources.values(), commands.runs_pytest(self.words) or bool(_CHECKS & {*self.words})
        return Probe(
            script=script,
            files=dict(sorted(self.files.items())),
            args=args,
            command=command,
            imports=frozenset(self._needed - self._local - sys.stdlib_module_names),
            local_modules=frozenset(self._local),
            can_fail=checks or not sources or any(each.can_fail for each in sources),
            sets_env={name: value for each in sources for name, value in each.sets_env.items()},
            oldest_python=f"3.{max((each.oldest_minor for each in sources), default=6)}",
            import_paths=self._project.import_paths if self._project else (),
            places=self._places,
        )

    def _filled(self, word: str) -> Iterator[str]:
        names = sorted(fields.names([word]) & self._values.keys())
        for texts in itertools.product(*(self._values[name] for name in names)):
            chosen = {name: self._places.get(text, text) for name, text in zip(names, texts, strict=True)}
            yield fields.fill(word, chosen) if chosen else word

    def _take(self, word: str) -> str:
        if re.fullmatch(r"\S*/bin/python(3[\d.]*)?", word):  # the user's own has none of what is varied
            return "python"
        if _is_of_an_environment(self._root / word):  # and its programs start that one
            return PurePosixPath(word).name
        path, colons, test = word.partition("::")
        path = re.sub(rf"(^|=){re.escape(str(self._root))}(?:/+(?=.)|/*$())", _relative, path)
        if not data.SYSTEM.match(path.rpartition("=")[2]) and "\0" not in path and path not in self.files:
            first = sum(name.startswith("_argument") for name in self.files)
            (path,), named = data.named_in_arguments([path], self._root, first, folders=not self._project)
            self.files |= {name: Path(os.path.abspath(file)) for name, file in named.items()}
            if not self._project and glob.has_magic(path) and not path.startswith(("/", "..")):
                self.files |= data.named_in_arguments(glob.glob(path, root_dir=self._root), self._root)[1]
        return path + colons + test

    def _read_what_runs(self, is_command: bool) -> None:
        if not is_command:
            return
        for before, word in itertools.pairwise(itertools.chain([""], self.words)):  # which grows
            name = os.path.normpath(word.partition("::")[0])
            name = PROGRAMS + name if PROGRAMS + name in self.files else name
            if before in ("-c", "-m"):
                self._code(word if before == "-c" else f"import {word}, {word}.__main__")
            elif name in self.files and (name.endswith(".py") or b"python" in _shebang(self.files[name])):
                self._readable(name)
            elif name in self.files and (name.endswith(".sh") or _shebang(self.files[name]).endswith(b"sh")):
                commands.check_keeps_to_the_environment(needs.read(self.files[name]), name)
                more = commands.shell_words(needs.read(self.files[name]))
                self.words += [self._take(each) for each in more if each not in self.words and each[:1] != "/"]
        if commands.runs_pytest(self.words):
            self._tests()

    def _readable(self, name: str) -> None:
        """One that is not may be for a newer Python than ours. The run will say."""
        if self.files[name] not in self.sources:
            with contextlib.suppress(UsageError):
                self.script(name, self.files[name], Source(self.files[name]))

    def _code(self, text: str) -> None:
        with contextlib.suppress(UsageError):
            source = Source(made.file("code.py", text))
            self.script("-c", self._root / "-c", source)
            del self.files["-c"]
            if text.endswith(".__main__") and not any(self._is_local(each) for each in source.imports):
                del self.sources[self._root / "-c"]  # nothing is known of a library's program

    def _is_local(self, wanted: Import) -> bool:
        return any(data.local_modules(wanted, self._root / "-c", folder) for folder in self._folders)

    def _tests(self) -> None:
        named = [os.path.normpath(word.partition("::")[0]) for word in self.words]
        tests = [name for name in self.files if re.fullmatch(r"test_.*\.py|.*_test\.py", PurePosixPath(name).name)]
        chosen = [name for name in tests if any(PurePosixPath(name).is_relative_to(each) for each in named)]
        folders = {folder for name in [*(chosen or tests), "-"] for folder in PurePosixPath(name).parents}
        beside = [str(folder / each) for folder in folders for each in ("conftest.py", "__init__.py", *_PYTEST_FILES)]
        if not self._project:
            found = {name: self._root / name for name in beside if name != "__init__.py"}
            self.files |= {name: path for name, path in found.items() if _concerns_pytest(path)}
        for name in [*(chosen or tests), *(name for name in beside if name.endswith(".py") and name in self.files)]:
            self._readable(name)
        if not any(_concerns_pytest(self.files[name]) for name in _PYTEST_FILES if name in self.files):
            # Or pytest would look above the run's folder for its settings.
            self.files["pytest.ini"] = made.file("pytest.ini", "[pytest]\n")


def with_fields(probe: Probe, folder: Path, values: Values) -> Probe:
    """A lone script, with the files that its arguments name once they are filled."""
    gathering = Gathering(folder, None, values)
    gathering.command((), [word for word in probe.args if fields.names([word]) & values.keys()])
    more = gathering.described(probe.script, (), ())
    return replace(probe, files=dict(sorted({**more.files, **probe.files}.items())), places=more.places)


def _with_words_replaced(script: str, moved: Mapping[str, str]) -> str:
    """In one pass and the longest first, since one word may begin as another does."""
    words = "|".join(map(re.escape, sorted(filter(None, moved), key=len, reverse=True)))
    return re.sub(words, lambda found: moved.get(found[0], ""), script)


def _is_of_an_environment(program: Path) -> bool:
    if program.parent.name != "bin" or not os.path.exists(program.with_name("python")):
        return False
    return b"python" in _shebang(program)


def _relative(found: re.Match[str]) -> str:
    return found[1] + ("" if found[2] is None else ".")


def _shebang(path: Path) -> bytes:
    with contextlib.suppress(OSError), path.open("rb") as stream:
        line = stream.readline(200).strip()
        return line if line.startswith(b"#!") else b""
    return b""


def _concerns_pytest(path: Path) -> bool:
    if not path.is_file():
        return False
    return path.suffix == ".py" or "pytest" in path.name or bool(re.search(r"(?m)^\[(tool.)?pytest", needs.read(path)))
