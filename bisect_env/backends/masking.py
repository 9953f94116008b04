"""Takes the values of secret variables out of what a run wrote, before anything reads or stores it."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

_SHORTEST = 6
"""A shorter value is no secret, and would match numbers and words that have nothing to do with it."""
_WINDOW = 4 << 20


def mask(out: Path, values: Iterable[str]) -> None:
    """Overwrite each value in the files of `out` with as many stars, so that offsets into those files hold."""
    forms = {form for value in values if len(value) >= _SHORTEST for form in _forms(value)}
    if not forms or not out.is_dir():
        return
    for path in out.iterdir():
        if path.is_file() and not path.is_symlink() and path.name not in ("status.json", "opened"):
            _mask(path, sorted(forms, key=len, reverse=True))


def _forms(value: str) -> list[bytes]:
    """As it is, and as it stands in JSON, in a repr and in a URL."""
    raw = value.encode(errors="surrogateescape")
    return [raw, *(text.encode() for text in (json.dumps(value)[1:-1], ascii(value)[1:-1], quote(raw, safe="")))]


def _mask(path: Path, longest_first: Sequence[bytes]) -> None:
    """In windows that overlap, since an array may be larger than the tool's memory."""
    with path.open("r+b", buffering=0) as stream:
        for at in range(0, path.stat().st_size, _WINDOW):
            masked = content = os.pread(stream.fileno(), _WINDOW + len(longest_first[0]), at)
            for form in longest_first:
                masked = masked.replace(form, b"*" * len(form))
            if masked != content:
                os.pwrite(stream.fileno(), masked, at)
