"""The probe's PEP 723 header."""

import re
from pathlib import Path
from typing import Any

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.settings import layers, tomlfile, values
from bisect_env.settings.schema import ATTRIBUTES

MAX_KIB = 256
_BLOCK = re.compile(r"(?m)^# /// script[ \t]*\n((?:#(?:[ \t].*)?\n)*?)# ///[ \t]*$")
_OPENING = re.compile(r"(?m)^# /// script[ \t]*$")
_STANDARD = {"dependencies": "with", "requires-python": "python"}
_TABLE = "bisect-env"
_OWN_TABLE = re.compile(rf"(?m)^#[ \t]*\[tool\.{_TABLE}\][ \t]*$")


class _Decimal(str):
    """A number as it was spelt: python = 3.10 is not 3.1."""


def read(source: str, path: Path) -> layers.Layer:
    """`source` has Unix line ends."""
    opening = _OPENING.search(source)
    if opening is None:
        if stray := _OWN_TABLE.search(source):
            raise UsageError(
                f"{path}, line {_line(stray)}: [tool.{_TABLE}] is outside a header",
                "Put it between the lines '# /// script' and '# ///'.",
            )
        return {}
    first_line = _line(opening)
    block = _BLOCK.match(source, opening.start())
    if block is None:
        raise UsageError(f"{path}, line {first_line}: the header has no end", "Close it with a line '# ///'.")
    if len(block[1]) > MAX_KIB << 10:
        raise UsageError(f"{path}, line {first_line}: the header is larger than the limit of {MAX_KIB} KiB")
    # Blank lines in front keep tomllib's line numbers those of the file.
    text = "\n" * first_line + "".join(line[1:].removeprefix(" ") + "\n" for line in block[1].split("\n"))
    try:
        document = _as_written(tomlfile.loads(text, str(path), _Decimal))
    except RecursionError:
        raise UsageError(f"{path}, line {first_line}: the header is nested too deeply") from None

    def place(key: str) -> str:
        found = re.search(rf"(?m)^[ \t]*(?:\[tool\.{_TABLE}\.)?[\"']?{re.escape(key)}\b", text)
        return f"{path}, line {_line(found) if found else first_line}, {key}"

    for key in sorted(document.keys() - {*_STANDARD, "tool"}):
        under_table = f"Put it under [tool.{_TABLE}]." if key in ATTRIBUTES else None
        raise UsageError(f"{place(key)}: unknown key '{key}'", under_table or did_you_mean(key, _STANDARD))
    written_as = {setting: key for key, setting in _STANDARD.items()}
    standard = layers.parse(
        {_STANDARD[key]: document[key] for key in _STANDARD if key in document}, lambda key: place(written_as[key])
    )
    own = layers.parse(_own_table(document, path), place, path.parent)
    return {**standard, **own, "with_": (*standard.get("with_", ()), *own.get("with_", ()))}


def _line(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start()) + 1


def _as_written(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_written(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    return values.Quoted(value) if type(value) is str else value


def _own_table(document: dict[str, Any], path: Path) -> dict[str, Any]:
    tools = document.get("tool", {})
    table = tools.get(_TABLE, {}) if isinstance(tools, dict) else None
    if not isinstance(table, dict):
        raise UsageError(f"{path}: [tool.{_TABLE}] must be a table")
    for name in tools.keys() - {_TABLE}:
        if did_you_mean(name.lower(), [_TABLE], cutoff=0.75):
            raise UsageError(f"{path}: unknown table [tool.{name}]", f"Did you mean [tool.{_TABLE}]?")
    return table
