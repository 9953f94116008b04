"""Reads a text file that the user has named."""

import io
import json
import re
from pathlib import Path

from bisect_env.errors import UsageError, did_you_mean


def read_text(path: Path, max_mib: int = 1) -> str:
    """UTF-8, or UTF-16 as PowerShell writes it. Every kind of line end becomes \\n."""
    try:
        with path.open("rb") as stream:
            data = stream.read((max_mib << 20) + 1)
    except OSError as error:
        beside = [str(other) for other in path.parent.glob("*") if other != path and other.suffix == path.suffix]
        raise UsageError(f"cannot read {path}: {error.strerror}", did_you_mean(str(path), beside, 0.6)) from None
    if len(data) > max_mib << 20:
        raise UsageError(f"{path} is larger than the limit of {max_mib} MiB")
    try:
        return io.StringIO(data.decode(json.detect_encoding(data)), newline=None).read()
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}, line {line}: not UTF-8 text", "Save the file as UTF-8.") from None


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def pasting_hint(text: str) -> str | None:
    """For a syntax error: what copying from a web page has left in the text, which is hard to see or to suspect."""
    for pattern, what in ((r"(?m)^```", "a Markdown fence"), ("\xa0", "a no-break space")):
        if found := re.search(pattern, text):
            return f"Line {line_of(text, found.start())} has {what}."
    return None
