"""Reads the settings in a probe's PEP 723 header."""

import re
from pathlib import Path
from typing import Any

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.host.textfile import line_of
from bisect_env.settings import layers, tomlfile, values
from bisect_env.settings.schema import ATTRIBUTES

MAX_KIB = 256
_BLOCK = re.compile(r"(?m)^# /// script[ \t]*\n((?:#(?:[ \t].*)?\n)*?)# ///[ \t]*$")
_OPENING = re.compile(r"(?m)^# /// script[ \t]*$")
_STANDARD = {"dependencies": "with", "requires-python": "python"}
"""PEP 723's own keys, and the settings that they stand for."""
_TABLE = "bisect-env"
_OWN_TABLE = re.compile(rf"(?m)^#[ \t]*\[tool\.{_TABLE}\][ \t]*$")


class _Decimal(str):
    """A number as it was spelt: python = 3.10 is not 3.1."""


def read(source: str, path: Path) -> layers.Layer:
    """`source` has Unix line ends."""
    if not (found := _toml_in(source, path)):
        return {}
    text, first_line = found
    try:
        document = _marking_quoted(tomlfile.loads(text, str(path), _Decimal))
    except RecursionError:
        raise UsageError(f"{path}, line {first_line}: the header is nested too deeply") from None

    def place(key: str) -> str:
        written = re.search(rf"(?m)^[ \t]*(?:\[tool\.{_TABLE}\.)?[\"']?{re.escape(key)}\b", text)
        return f"{path}, line {line_of(text, written.start()) if written else first_line}, {key}"

    for key in sorted(document):
        if key not in (*_STANDARD, "tool"):
            hint = f"Put it under [tool.{_TABLE}]." if key in ATTRIBUTES else did_you_mean(key, _STANDARD)
            raise UsageError(f"{place(key)}: unknown key '{key}'", hint)
    keys = {setting: key for key, setting in _STANDARD.items() if key in document}
    standard = layers.parse({setting: document[key] for setting, key in keys.items()}, lambda each: place(keys[each]))
    own = layers.parse(_own_table(document, path), place, path.parent)
    return {**standard, **own, "with_": (*standard.get("with_", ()), *own.get("with_", ()))}


def _toml_in(source: str, path: Path) -> tuple[str, int] | None:
    """The header without its comment signs, and the line that opens it."""
    opening = _OPENING.search(source)
    if opening is None:
        if stray := _OWN_TABLE.search(source):
            raise UsageError(
                f"{path}, line {line_of(source, stray.start())}: [tool.{_TABLE}] is outside a header",
                "Put it between the lines '# /// script' and '# ///'.",
            )
        return None
    first_line = line_of(source, opening.start())
    block = _BLOCK.match(source, opening.start())
    if block is None:
        raise UsageError(f"{path}, line {first_line}: the header has no end", "Close it with a line '# ///'.")
    if len(block[1]) > MAX_KIB << 10:
        raise UsageError(f"{path}, line {first_line}: the header is larger than the limit of {MAX_KIB} KiB")
    # Blank lines in front keep tomllib's line numbers those of the file.
    text = "\n" * first_line + "".join(line[1:].removeprefix(" ") + "\n" for line in block[1].split("\n"))
    return text, first_line


def _marking_quoted(value: Any) -> Any:
    """Every TOML string is in quotes. A `_Decimal` is not."""
    if isinstance(value, dict):
        return {key: _marking_quoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_marking_quoted(item) for item in value]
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
