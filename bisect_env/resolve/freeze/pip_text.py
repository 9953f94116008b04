"""Reads what `pip freeze`, `pip list` and `pip-compile` write, also as pasted from a terminal."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from bisect_env.errors import UsageError
from bisect_env.host.textfile import read_text
from bisect_env.resolve import markers
from bisect_env.resolve.freeze.package_list import EDITABLE, LOCAL, PackageList
from bisect_env.resolve.requirements import is_version
from bisect_env.supply.sources import local_path, redact

MAX_MIB = 16
_MAX_LINES = 200_000
_MAX_FILES = 50
_MAX_LINE_LENGTH = 4000
_ADVICE = "Write the file with `pip freeze` or, in a conda environment, `pip list --format=freeze`."
_CONDA = "installed by conda or from a local path (`pip list --format=freeze` gives their versions)"
_SYSTEM = "packages of the system, with a version that no index has"
_OPTIONS = "options (give --index-url, --extra-index-url or --find-links to bisect-env itself)"
_NAME = r"[A-Za-z0-9][\w.-]*"
_PYTHON_VERSION = re.compile(r"(?i)(?:using )?python[ =]+(3\.\d+)(?:\.\w+)?(?: environment at\b.*)?$")
_COMPILED_FOR = re.compile(r"(?i)#.*(?:pip-compile with python |uv pip compile.* --python(?:-version)?[ =])(3\.\d+)")
_PIP_MESSAGE = re.compile(r"\[notice\]|(?:WARNING|DEPRECATION|Note|warning):|You (?:should|are using)|-+(?:\s+-+)+$")
_PROMPT = re.compile(r"(?:.*[$>%!] ?)?(?:uv |python3? -m )?pip3? (?:freeze|list)\b")
_TABLE_ROW = re.compile(rf"(?P<name>{_NAME})\s+\(?(?P<version>\d[^\s,)]*)(?:\)|, (?P<source>.+)\)|\s+.*)?$")
"""`numpy  1.26.4  ...`, or as old pips write it: `numpy (1.26.4)` and `mine (0.1, /src/mine)`."""
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_KNOWN_OPTIONS = re.compile(
    r"-[cif]|--(constraint|(extra-)?index-url|find-links|no-index|trusted-host|pre|(no|only|prefer)-binary|require-hashes)"
)
_PATH = re.compile(r"file:|[./~\\]|[A-Za-z]:[\\/]|[^\s@]+\.(?:whl|zip|tar\.gz)$")


def read(path: Path, text: str) -> PackageList:
    listed = PackageList()
    if re.match(r"\s*(\{|\[\s*[{\]])", text):
        _read_json(path, text, listed)
    else:
        _Reader(listed).read(path, text)
    return listed


class _Reader:
    def __init__(self, listed: PackageList) -> None:
        self._listed = listed
        self._seen: set[Path] = set()
        self._line_count = 0
        self._editable_column: slice | None = None

    def read(self, path: Path, text: str) -> None:
        self._seen.add(path.resolve())
        self._line_count += text.count("\n")
        if self._line_count > _MAX_LINES:
            raise UsageError(f"{path} is longer than the limit of {_MAX_LINES} lines")
        for number, line in _logical_lines(text):
            place = f"{path}, line {number}"
            try:
                self._line(line, path, place)
            except ValueError as error:
                shown = redact(line.strip())[:80]
                raise UsageError(f"{place}: {shown!r} {_complaint(error)}", _ADVICE) from None

    def _line(self, whole: str, path: Path, place: str) -> None:
        line = re.split(r"(?:^|\s)#|\s--(?:hash|config-settings)[ =]", whole, maxsplit=1)[0].strip()
        if len(line) > _MAX_LINE_LENGTH:
            raise ValueError(f"is longer than the limit of {_MAX_LINE_LENGTH} characters")
        if stated := _PYTHON_VERSION.match(line) or _COMPILED_FOR.match(whole[:_MAX_LINE_LENGTH]):
            self._listed.pythons = markers.allowed_by(stated[1]) or markers.ALL
        elif re.match(r"#\s*Name\s+Version\s+Build", whole):
            raise ValueError("starts a `conda list`, whose names are not those of an index")
        elif re.match(r"(?i)Package\s+Version\b", line):
            self._editable_column = _editable_column(whole.expandtabs())
        elif not line or _PIP_MESSAGE.match(line) or _PROMPT.match(line):
            return
        elif option := _OPTION.match(line):
            self._option(option[1], option[2], path)
        elif row := _TABLE_ROW.match(line):
            is_editable = row["source"] or (self._editable_column and whole.expandtabs()[self._editable_column].strip())
            _add_installed(self._listed, row["name"], row["version"], place, bool(is_editable))
        elif re.match(r"[\w+]+://|file:", line) or _PATH.match(line):
            self._address(line, place)
        else:
            self._requirement(line, place)

    def _option(self, option: str, value: str, path: Path) -> None:
        if option in ("-e", "--editable"):
            self._listed.leave_out(_named_in(value) or value, EDITABLE)
        elif option in ("-r", "--requirement"):
            self._include(path.parent / value)
        elif _KNOWN_OPTIONS.fullmatch(option):
            self._listed.leave_out(f"{option} {value}".strip(), _OPTIONS)
        else:
            raise ValueError("is no option of a requirements file")

    def _include(self, path: Path) -> None:
        if not os.path.isfile(path):  # a pipe could keep the reader waiting
            raise ValueError("names no file")
        if path.resolve() not in self._seen:
            if len(self._seen) >= _MAX_FILES:
                raise ValueError(f"is past the limit of {_MAX_FILES} included files")
            self.read(path, read_text(path, MAX_MIB))

    def _address(self, line: str, place: str) -> None:
        url, _, marker = line.partition(" ;")
        if url.startswith("file:") or "://" not in url:
            self._listed.leave_out(line, LOCAL)
        elif name := _named_in(url):
            self._listed.add_url(name, url.strip(), place, markers.holds_on(marker.strip()))
        else:
            raise ValueError("does not name its package; write it as 'name @ URL'")

    def _requirement(self, line: str, place: str) -> None:
        local = re.match(rf"({_NAME})(?:\[.*\])?\s*@\s*((?:\w+\+)?file:\S*|[./].*)", line)
        if local and not _is_existing_wheel(local[2]):
            self._listed.leave_out(local[1], _CONDA)
            return
        parsed = Requirement(line)
        pythons = markers.holds_on(str(parsed.marker or ""))
        exact = [each for each in parsed.specifier if each.operator in ("==", "===") and "*" not in each.version]
        if parsed.url:
            self._listed.add_url(parsed.name, parsed.url, place, pythons, parsed.extras)
        elif len(exact) != 1:
            raise ValueError("is not one exact version, so the file does not say what was installed")
        elif _is_system_package(parsed.name, exact[0].version):
            self._listed.leave_out(line, _SYSTEM)
        else:
            self._listed.add_version(parsed.name, exact[0].version, place, pythons, parsed.extras)


def _editable_column(heading: str) -> slice | None:
    """Before pip 21.3 it is called Location, as is the column that `--verbose` adds for every package."""
    title = "Editable project location" if re.search("Editable|Installer", heading) else "Location"
    found = re.search(rf"{title}(?P<gap> +(?=\S))?", heading)
    return slice(found.start(), found.end() if found["gap"] else None) if found else None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Joins continued lines, and gives each with the number of its first part."""
    first, parts = 1, list[str]()
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = re.sub(r"\ufeff|\x1b\[[\d;]*m", "", line).replace("\xa0", " ").rstrip()
        first = first if parts else number
        continues = line.endswith("\\") and not line.lstrip().startswith("#") and not re.search(r"[A-Za-z]:\\", line)
        parts.append(line[:-1] if continues else line)
        if not continues:
            yield first, " ".join(parts)
            parts.clear()


def _read_json(path: Path, text: str, listed: PackageList) -> None:
    try:
        rows = json.loads(text)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        rows = None
    if not isinstance(rows, list):
        raise UsageError(f"{path}: this JSON is not what `pip list --format=json` writes", _ADVICE)
    for number, row in enumerate(rows, 1):
        place = f"{path}, entry {number}"
        if not isinstance(row, dict) or not all(isinstance(row.get(key), str) for key in ("name", "version")):
            raise UsageError(f'{place}: expected a "name" and a "version" in quotes, as `pip list` writes', _ADVICE)
        try:
            _add_installed(listed, row["name"].strip(), row["version"], place, "editable_project_location" in row)
        except ValueError as error:
            raise UsageError(f"{place}: {row['name'][:80]!r} {_complaint(error)[:200]}", _ADVICE) from None


def _add_installed(listed: PackageList, name: str, version: str, place: str, is_editable: bool) -> None:
    if is_editable:
        listed.leave_out(name, EDITABLE)
    elif _is_system_package(name, version):
        listed.leave_out(f"{name} {version}", _SYSTEM)
    else:
        listed.add_version(name, version, place)


def _is_system_package(name: str, version: str) -> bool:
    """Debian has versions such as 0.23ubuntu1, and its pip lists a part of setuptools as a package."""
    return not is_version(version) or (canonicalize_name(name), version) == ("pkg-resources", "0.0.0")


def _named_in(url: str) -> str | None:
    if egg := re.search(rf"[#&]egg=({_NAME})", url):
        return egg[1]
    file = unquote(urlsplit(url.strip()).path.rpartition("/")[2])
    return parse_wheel_filename(file)[0] if file.endswith(".whl") else None


def _complaint(error: ValueError) -> str:
    """Words that follow the line. A plain ValueError is this reader's own, and is worded so already."""
    if isinstance(error, InvalidRequirement):
        return "is not a requirement such as numpy==1.26.4"
    return str(error) if type(error) is ValueError else f"is not valid: {str(error).splitlines()[0]}"


def _is_existing_wheel(url: str) -> bool:
    path = local_path(url) if url.startswith("file:") else None
    return path is not None and path.suffix == ".whl" and os.path.isfile(path)
