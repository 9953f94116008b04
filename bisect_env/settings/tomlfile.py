"""Reads TOML with the limits that tomllib lacks."""

import re
import tomllib
from collections.abc import Callable
from typing import Any

from bisect_env.errors import UsageError
from bisect_env.host.textfile import line_of, pasting_hint

MAX_KEY_PARTS = 100
# tomllib takes time and memory by the square of a dotted key's length.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}""")


def loads(text: str, subject: str, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    """`subject` names the text in an error."""
    if long_key := _LONG_KEY.search(text):
        line = line_of(text, long_key.start())
        raise UsageError(f"{subject}, line {line}: a key has more than the limit of {MAX_KEY_PARTS} parts")
    try:
        return tomllib.loads(text, parse_float=parse_float)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{subject}: not valid TOML: {error}", _hint(text, str(error))) from None


def _hint(text: str, problem: str) -> str | None:
    at = re.search(r"at line (\d+)", problem)
    line = text.split("\n")[int(at[1]) - 1] if at else ""
    is_bare = re.match(r"[\w -]+=[ \[]*(\d+\.\d+[.a-z+]|[A-Za-z<>])", line)
    return 'Put text and versions in quotes, as in good = "1.2.3".' if is_bare else pasting_hint(text)
