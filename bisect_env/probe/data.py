"""Which files go with a probe. Nothing else in its folder reaches a run."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.probe import big
from bisect_env.probe.source import Import

Files = dict[str, Path]
"""From a path in the run's folder to where that file is now."""
SYSTEM = re.compile(r"/(?:usr|s?bin|lib\w*|etc|proc|sys|dev(?!/shm/))/|/.*/bin/[^/]+$")
_TOOL_FOLDERS = re.compile(
    r"__pycache__|\.(git|hg|tox|nox|ipynb_checkpoints|(pytest|mypy|ruff)_cache)|bisect-(results|images)"
)
_TOOL_MARKERS = ("pyvenv.cfg", "conda-meta", "bisect-env-cache-format")
_FORMAT_FIELD = re.compile(r"%\d*[sd]|\{[^{}]*\}")
_GUESSED_FOLDER_LIMIT = 20_000_000_000


def local_modules(wanted: Import, importer: Path, folders: Sequence[Path]) -> list[Path]:
    """The files that an import statement loads from the first of `folders` that has any."""
    return next(filter(None, (_modules_in(folder, wanted, importer) for folder in folders)), [])


def _modules_in(folder: Path, wanted: Import, importer: Path) -> list[Path]:
    here = importer.parents[wanted.level - 1] if 0 < wanted.level <= len(importer.parents) else folder
    if not here.is_relative_to(folder):
        return []
    found: list[Path] = []
    for part in filter(None, wanted.module.split(".")):
        found += _module(here, part)
        here = here / part
    return found + [path for name in wanted.names for path in _module(here, name)]


def _module(folder: Path, name: str) -> list[Path]:
    return [path for path in (folder / name / "__init__.py", folder / f"{name}.py") if path.is_file()][:1]


def named_in_source(strings: Collection[str], folder: Path) -> Files:
    """The files in `folder` that string literals name. A format field, as in "part{}.npy", matches anything."""
    found: Files = {}
    names = {PurePosixPath(text).name for text in strings}
    for text in sorted(strings):
        relative = _inside(_FORMAT_FIELD.sub("*", text).removeprefix("*/").lstrip("/"))
        if relative is None:
            continue
        if re.fullmatch(r"[^*]*(\*[^*/]*)+\.\w+", relative):
            # "{}.json" says too little to take every such file: it could as well name one that the script writes.
            is_vague = bool(_FORMAT_FIELD.search(text)) and relative.rpartition(".")[0].strip("*") == ""
            matches = (path for path in _matches(relative, folder) if not is_vague or path.stem in names)
            found |= {str(path.relative_to(folder)): path for path in matches}
        elif os.path.isfile(folder / relative):
            found[relative] = folder / relative
        elif os.path.isdir(folder / relative):
            found |= _named_folder(folder / relative, relative, names)
    return found


def _matches(pattern: str, folder: Path) -> list[Path]:
    paths = (folder / name for name in glob.glob(re.sub(r"\*+", "*", pattern), root_dir=folder))
    return [path for path in paths if path.is_file() and path.suffix != ".py"]


def _named_folder(path: Path, relative: str, names: Collection[str]) -> Files:
    """Takes the files that are also named, as in `join("data", "x.csv")`, or else all, unless that is a lot."""
    inside = dict(_tree(path, relative))
    named = {name: file for name, file in inside.items() if file.name in names}
    sizes = [file.stat().st_size for file in inside.values()]
    is_a_lot = sum(sizes) > _GUESSED_FOLDER_LIMIT or sum(size for size in sizes if size < big.SMALL) > big.LIMIT
    return named or ({} if is_a_lot else inside)


def named_in_arguments(
    args: Sequence[str], folder: Path, first: int = 0, *, folders: bool = True
) -> tuple[tuple[str, ...], Files]:
    """The arguments, with each path from outside `folder` replaced by that of its copy; and the files they name.

    Such a copy goes in `_argumentN/`, counting from `first`. `folders`: a folder that is named is taken whole.
    """
    found: Files = {}
    rewritten = []
    for number, argument in enumerate(args, first):
        flag, equals, value = argument.partition("=") if argument.startswith("-") else ("", "", argument)
        path = next((base / value for base in (folder, Path()) if value and os.path.exists(base / value)), None)
        relative = _inside(value)
        if path is not None and (path.is_file() or (folders and relative and path.is_dir())):
            is_beside = Path(os.path.abspath(path)).is_relative_to(folder)
            if not relative:  # two files from outside may have one name
                value = _place_for(path, folder) if is_beside else f"_argument{number}/{path.name}"
            found |= dict(_tree(path, relative or value))
        rewritten.append(flag + equals + value)
    return tuple(rewritten), found


def outside(texts: Collection[str]) -> list[str]:
    """Picks out the texts that are absolute paths of the user's own files and folders."""
    paths = {text for text in texts if re.match(r"/[^/]+/[^/]", text)}
    return sorted(text for text in paths if not SYSTEM.match(text) and os.path.exists(text))


def given(paths: Sequence[str], folder: Path) -> Files:
    """The files of `--data`."""
    found: Files = {}
    for text in paths:
        path = next((path for path in (Path(text), folder / text) if os.path.exists(path)), None)
        if path is None:
            beside = [str(other) for other in Path(text).parent.glob("*")]
            raise UsageError(f"--data: there is no {text}", did_you_mean(text, beside))
        for name, file in _tree(path, _place_for(path, folder)):
            if found.setdefault(name, file).resolve() != file.resolve():
                raise UsageError(f"--data: {file} and {found[name]} would both be {name} in the run's folder")
    return found


def _place_for(path: Path, folder: Path) -> str:
    absolute = Path(os.path.abspath(path))
    return str(absolute.relative_to(folder)) if absolute.is_relative_to(folder) else absolute.name


def _inside(text: str) -> str | None:
    """`text` as a path below a folder; None if it is the folder itself or leads out of it."""
    path = PurePosixPath(text)
    return None if path.is_absolute() or not path.parts or ".." in path.parts else str(path)


def is_left_by_a_tool(folder: Path) -> bool:
    """An environment, a cache, or our own results: taking those in would change the key with every command."""
    if _TOOL_FOLDERS.fullmatch(folder.name) or any(os.path.exists(folder / mark) for mark in _TOOL_MARKERS):
        return True
    if os.path.isfile(folder / "result.json") and (os.path.isdir(folder / "runs") or os.path.isdir(folder / "probe")):
        return True
    return os.path.isfile(folder / "bundle.json") and os.path.isfile(folder / "repro.py")


def _tree(path: Path, relative: str) -> Iterator[tuple[str, Path]]:
    if path.is_file():
        yield relative, path
    for folder, folders, names in os.walk(path):
        if is_left_by_a_tool(Path(folder)):
            folders.clear()
            continue
        for file in (Path(folder, name) for name in sorted(names)):
            if file.is_file():
                yield str(PurePosixPath(relative, file.relative_to(path))), file
