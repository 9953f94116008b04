"""A list of a folder's files, by which damage to them is noticed."""

import json
import os
import stat
import zlib
from pathlib import Path

from bisect_env.host import files

_NAME = "bisect-env-inventory-1.json"


def write(folder: Path) -> None:
    found = files.walk(folder)
    listed = {name: [info.st_size, info.st_mtime_ns, _checksum(folder / name, info)] for name, info in found}
    (folder / _NAME).write_text(json.dumps(listed))


def holds(folder: Path) -> bool:
    """Only a file whose time has changed is read, as all have in a copied cache. With no list, a folder is trusted.

    Bytecode that differs is removed, since Python may have written it anew and can do without it.
    """
    if not (folder / _NAME).exists():
        return True
    try:
        listed = json.loads((folder / _NAME).read_bytes())
        for name in [name for name, facts in listed.items() if not _is_same(f"{folder}/{name}", *facts)]:
            if not name.endswith(".pyc"):
                return False
            if ".." not in name and not name.startswith("/"):
                (folder / name).unlink(missing_ok=True)
    except (OSError, ValueError, TypeError, AttributeError):
        return False
    return True


def _is_same(path: str, size: int, modified: int, checksum: int) -> bool:
    try:
        info = os.lstat(path)
    except FileNotFoundError:
        return False
    return info.st_size == size and (info.st_mtime_ns == modified or _checksum(path, info) == checksum)


def _checksum(path: str | Path, info: os.stat_result) -> int:
    if not stat.S_ISREG(info.st_mode):
        return 0
    checksum = 0
    with open(path, "rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
