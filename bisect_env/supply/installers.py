"""The index settings of pip and uv, from their variables and configuration files, under the names of pip's flags."""

import configparser
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from bisect_env.errors import UsageError
from bisect_env.host.textfile import read_text
from bisect_env.settings import tomlfile

Options = Mapping[str, list[str]]
_UV_VARIABLES = {
    "index-url": ("UV_DEFAULT_INDEX", "UV_INDEX_URL"),
    "extra-index-url": ("UV_INDEX", "UV_EXTRA_INDEX_URL"),
    "find-links": ("UV_FIND_LINKS",),
    "no-index": ("UV_NO_INDEX",),
    "index-strategy": ("UV_INDEX_STRATEGY",),
    "trusted-host": ("UV_INSECURE_HOST",),
    "proxy": (),
}


def is_true(text: str | None) -> bool:
    return (text or "").lower() in ("1", "true", "yes", "on")


def options() -> Options:
    """For each key, the first that has it of uv's variables, pip's variables, uv's files and pip's files."""
    sources = [_uv_variables(), _pip_variables(), *map(_uv_file, _uv_files()), _pip_files()]
    return {key: next(filter(None, (each.get(key) for each in sources)), []) for key in (*_UV_VARIABLES, "cert")}


def _uv_variables() -> Options:
    found = {key: next(filter(None, map(os.getenv, names)), "") for key, names in _UV_VARIABLES.items()}
    words = {key: text.split() for key, text in found.items()}
    indexes = {key: list(map(_named_index, words[key])) for key in ("index-url", "extra-index-url")}
    links = [each.strip() for each in found["find-links"].split(",") if each.strip()]
    return {**words, **indexes, "find-links": links}


def _pip_variables() -> Options:
    return {key: os.getenv(f"PIP_{key.upper().replace('-', '_')}", "").split() for key in _UV_VARIABLES}


def _named_index(word: str) -> str:
    named = re.fullmatch(r"([\w.-]+)=(\w+://.*)", word)
    return _with_credentials(named[1], named[2]) if named else word


def _with_credentials(name: str, url: str) -> str:
    """uv takes those of a named index from variables."""
    stem = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"
    user, password = (quote(os.fsencode(os.getenv(f"{stem}_{part}", "")), "") for part in ("USERNAME", "PASSWORD"))
    return re.sub(r"^(https?://)(?![^/]*@)", rf"\g<1>{user}:{password}@", url) if user or password else url


def _configuration_folders() -> tuple[Path, list[Path]]:
    """The user's, and the system's."""
    system = (os.getenv("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    return Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config"), list(map(Path, system))


def _pip_files() -> Options:
    named = os.getenv("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return {}
    home, system = _configuration_folders()
    users = [] if os.path.exists(named) else [Path.home() / ".pip", home / "pip"]
    folders = [*(folder / "pip" for folder in system), Path("/etc"), *users, Path(sys.prefix)]
    parser = configparser.RawConfigParser(strict=False)
    for path in filter(_is_readable, [*(folder / "pip.conf" for folder in folders), Path(named)]):
        try:
            parser.read_string(read_text(path), str(path))
        except (configparser.Error, AttributeError) as error:  # its message would show the line, password and all
            line = getattr(error, "lineno", None) or next(iter(getattr(error, "errors", ())), ["?"])[0]
            raise UsageError(f"cannot read pip's configuration {path}, line {line}: expected KEY = VALUE") from None
    sections = (parser[name] for name in ("global", "install") if name in parser)
    found = {key.removeprefix("--").replace("_", "-"): value for section in sections for key, value in section.items()}
    return {key: [value] if key == "cert" else value.split() for key, value in found.items()}


def _uv_files() -> list[Path]:
    if named := os.getenv("UV_CONFIG_FILE"):
        return list(filter(_is_readable, [Path(named)]))
    home, system = _configuration_folders()
    paths = (folder / "uv/uv.toml" for folder in (home, *system, Path("/etc")))
    return [] if is_true(os.getenv("UV_NO_CONFIG")) else list(filter(_is_readable, paths))


def _is_readable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def _uv_file(path: Path) -> Options:
    document = tomlfile.loads(read_text(path), str(path))
    try:
        table = {**document, **document.get("pip", {})}
        found = {key: _texts(table.get(key, [])) for key in _UV_VARIABLES}
        found["trusted-host"] += _texts(table.get("allow-insecure-host", []))
        for entry in reversed(table.get("index", [])):
            key = "index-url" if entry.get("default") else "extra-index-url"
            if entry.get("default") or not entry.get("explicit"):
                url = _with_credentials(entry["name"], entry["url"]) if "name" in entry else entry["url"]
                found["find-links" if entry.get("format") == "flat" else key].insert(0, url)
        for key in ("index-url", "extra-index-url", "find-links"):
            found[key] = [each if "://" in each else str(path.parent / each) for each in found[key]]
    except (KeyError, TypeError, AttributeError):
        raise UsageError(f"cannot read {path}: each [[index]] needs a url, and [pip] must be a table") from None
    return found


def _texts(value: Any) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list) else [value])]
