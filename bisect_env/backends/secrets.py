"""Takes the values of secret variables out of what a run wrote, before anything reads or stores it."""

import json
import mmap
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

SHORTEST = 6
"""A shorter value is no secret, and would match numbers and words that have nothing to do with it."""


def mask(out: Path, values: Iterable[str]) -> None:
    """With as many stars, so that offsets into these files hold."""
    long = [value for value in values if len(value) >= SHORTEST]
    raw = [value.encode(errors="surrogateescape") for value in long]
    written = [form.encode() for value in long for form in (json.dumps(value)[1:-1], ascii(value)[1:-1])]
    forms = sorted({*raw, *written, *(quote(each, safe="").encode() for each in raw)}, key=len, reverse=True)
    for path in out.iterdir() if forms and out.is_dir() else ():
        if path.is_file() and not path.is_symlink() and path.stat().st_size and path.name != "status.json":
            with path.open("r+b") as stream, mmap.mmap(stream.fileno(), 0) as content:
                for form in forms:
                    at = content.find(form, 0)
                    while at >= 0:
                        content[at : at + len(form)] = b"*" * len(form)
                        at = content.find(form, at + len(form))
