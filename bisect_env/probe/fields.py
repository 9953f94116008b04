"""Fills in `{name}` in a command or in arguments. A value is never split, and no shell reads it as code."""

import json
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from bisect_env.model.probe import Probe

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_FIELD = re.compile(rf"\{{\{{(?P<escaped>{_NAME})\}}\}}|(?<!\$)\{{(?P<name>{_NAME})\}}")
_WHOLE_WORD = re.compile(rf"(?:-[\w-]+=)?\{{({_NAME})\}}(?:\.py)?")
_SHELL_PART = re.compile(rf"{_FIELD.pattern}|.", re.DOTALL)
_SHELLS = ("sh", "bash", "dash")


def names(words: Iterable[str]) -> set[str]:
    return {found["name"] for word in words for found in _FIELD.finditer(word) if found["name"]}


def plainly_meant(words: Iterable[str]) -> set[str]:
    """Fields that are a whole argument. Other braces may be an f-string's, or awk's."""
    return {found[1] for word in words if (found := _WHOLE_WORD.fullmatch(word))}


def is_for_a_shell(command: Sequence[str]) -> bool:
    return len(command) > 2 and PurePosixPath(command[0]).name in _SHELLS and bool(re.fullmatch(r"-\w*c", command[1]))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def filled(probe: Probe, params: Mapping[str, Any]) -> Probe:
    texts = {name: probe.places.get(as_text(value), as_text(value)) for name, value in params.items()}
    command = [fill(word, texts) for word in probe.command]
    if is_for_a_shell(probe.command):
        command[2] = _fill_for_a_shell(probe.command[2], texts)
    return replace(probe, command=tuple(command), args=tuple(fill(word, texts) for word in probe.args))


def fill(word: str, texts: Mapping[str, str]) -> str:
    return _FIELD.sub(lambda found: texts.get(found["name"], _unescaped(found, texts)), word)


def _unescaped(found: re.Match[str], known: Collection[str]) -> str:
    """`{{name}}` is `{name}` wherever that would have been taken for a field."""
    if not found["escaped"]:
        return found[0]
    field = found[0][1:-1]
    before, after = found.string[: found.start()].rpartition(" ")[2], found.string[found.end() :].partition(" ")[0]
    is_whole_word = _WHOLE_WORD.fullmatch(f"{before}{field}{after}".strip("'\""))
    return field if found["escaped"] in known or is_whole_word else found[0]


def _fill_for_a_shell(script: str, texts: Mapping[str, str]) -> str:
    """A value that needs quoting goes through a variable, which a shell expands but does not parse."""
    parts: list[str] = []
    variables, escaped = {}, False
    quotes = [""]  # the open quote, if any, at each level of $( )
    for found in _SHELL_PART.finditer(script):
        part, name, quote = found[0], found["name"], quotes[-1]
        if name in texts and shlex.quote(texts[name]) == texts[name]:
            part = texts[name]
        elif name in texts:
            variables[name] = f"_field_{name}={shlex.quote(texts[name])}; "
            part = f'{quote}"$_field_{name}"{quote}'
        elif part in ("'", '"') and not escaped and quote in ("", part):
            quotes[-1] = "" if quote else part
        elif part == "(" and not escaped and (not quote or (quote == '"' and parts[-1] == "$")):
            quotes.append("")
        elif part == ")" and not (escaped or quote) and len(quotes) > 1:
            quotes.pop()
        else:
            part = _unescaped(found, texts)
        escaped = found[0] == "\\" and not escaped and quote != "'"
        parts.append(part)
    return "".join([*variables.values(), *parts])
