"""Pieces of Python source."""

import json
import keyword
import math
import re
from collections.abc import Mapping
from typing import Any


def literal(value: Any) -> str:
    """Python for a value that JSON could hold."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, str):
        return json.dumps(value) if value.isascii() else ascii(value)
    return f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else repr(value)


def keywords(arguments: Mapping[str, Any]) -> str:
    if all(name.isidentifier() and not keyword.iskeyword(name) for name in arguments):
        return ", ".join(f"{name}={literal(value)}" for name, value in arguments.items())
    return f"**{literal(arguments)}"


def imports(code: str) -> str:
    known = "importlib json math os random re resource shutil statistics subprocess sys tempfile time"
    used = [name for name in known.split() if re.search(rf"(?<![\w./\"]){name}\.\w", code)]
    here = "\nHERE = os.path.dirname(os.path.abspath(__file__))\n" if "HERE" in code else ""
    return "".join(f"import {name}\n" for name in used) + (here or "\n")


def tidy(code: str) -> str:
    return re.sub(r"\n{2,}(?=def |if __name__|if \"REPRO)", "\n\n\n", re.sub(r"\n{4,}", "\n\n\n", code))
