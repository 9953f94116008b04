"""From the files that the guest wrote to a stored run. They are data from a stranger: nothing in them is trusted."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from bisect_env.errors import DiskFull, Untestable
from bisect_env.model import codec
from bisect_env.model.run import Output, Raised, Run
from bisect_env.store import Store

T = TypeVar("T")
_LARGEST_JSON = 64 << 20
_STORAGE = re.compile(r"[<>|](?:b1|[iu][1248]|f(?:2|4|8|16)|c(?:8|16|32))")
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")


@dataclass(frozen=True)
class _Status:
    exit_code: int | None
    signal: int | None
    timed_out: bool
    seconds: float
    peak_memory: int
    truncated: bool
    paths: tuple[tuple[str, str], ...]
    facts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Returned:
    outputs: tuple[Output, ...] = ()
    reference: tuple[Output, ...] = ()


def collect(out: Path, store: Store, timeout: float, versions: Mapping[str, str], intended: Mapping[str, str]) -> Run:
    status = _read(_Status, out / "status.json")
    if status is None or not all(_is_plain(out / name) for name in ("stdout", "stderr")):
        raise Untestable("the probe destroyed the record of its own run")
    raised = _read(Raised, out / "raised.json")
    if raised and _DISK_FULL.search(raised.message):
        raise DiskFull
    returned = _read(_Returned, out / "returned.json") or _Returned()
    described = [*returned.outputs, *returned.reference]
    if described and not (_is_plain(out / "arrays") and all(_fits(each, out / "arrays") for each in described)):
        raise Untestable("what the probe returned was damaged before it could be read")
    return Run(
        exit_code=status.exit_code,
        signal=status.signal,
        timed_out=status.timed_out,
        timeout=timeout,
        seconds=status.seconds,
        peak_memory=status.peak_memory,
        stdout=store.adopt(out / "stdout"),
        stderr=store.adopt(out / "stderr"),
        arrays=store.adopt(out / "arrays") if described else None,
        truncated=status.truncated,
        raised=raised and _without_paths(raised, status),
        outputs=returned.outputs,
        reference=returned.reference,
        versions={**versions, "python": status.facts.get("python", "")},
        facts=status.facts,
        intended=intended,
    )


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _read(kind: type[T], path: Path) -> T | None:
    try:
        return codec.loads(kind, path.read_bytes()) if _is_plain(path) and path.stat().st_size < _LARGEST_JSON else None
    except (ValueError, RecursionError):
        return None


def _fits(output: Output, arrays: Path) -> bool:
    if not _STORAGE.fullmatch(output.storage) or min((output.offset, *output.shape)) < 0:
        return False
    whole = output.size == math.prod(output.shape) * int(output.storage[2:])
    return whole and output.offset + output.size <= arrays.stat().st_size


def _without_paths(raised: Raised, status: _Status) -> Raised:
    for path, name in status.paths:
        raised = replace(
            raised, message=raised.message.replace(path, name), traceback=raised.traceback.replace(path, name)
        )
    return raised
