"""Reads a text file that the user has named."""

import json
from pathlib import Path

from bisect_env.errors import UsageError, did_you_mean


def read_text(path: Path, max_mib: int = 1) -> str:
    """UTF-8, or UTF-16 as PowerShell writes it."""
    try:
        with path.open("rb") as stream:
            data = stream.read((max_mib << 20) + 1)
    except OSError as error:
        beside = [str(other) for other in path.parent.glob("*") if other != path and other.suffix == path.suffix]
        raise UsageError(f"cannot read {path}: {error.strerror}", did_you_mean(str(path), beside, 0.6)) from None
    if len(data) > max_mib << 20:
        raise UsageError(f"{path} is larger than the limit of {max_mib} MiB")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}, line {line}: not UTF-8 text", "Save the file as UTF-8.") from None


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
