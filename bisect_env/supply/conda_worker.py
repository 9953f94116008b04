"""Solves and installs conda-forge packages. A process of its own, so that rattler's memory goes when it is done.

usage: conda_worker.py JOB, a JSON file. Prints the records as JSON. Exits 3 if there is no solution.
"""

import asyncio
import contextlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

NO_SOLUTION = 3
_IDLE_SHARE = 0.02


async def _work(job: dict[str, Any]) -> list[str]:
    import rattler

    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in job["virtual"].items()
    ]
    gateway = rattler.Gateway(cache_dir=Path(job["repodata"]))
    records = await rattler.solve([job["channel"]], job["specs"], gateway=gateway, virtual_packages=virtual)
    await rattler.install(
        records,
        job["prefix"],
        cache_dir=Path(job["unpacked"]),
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=job["final_prefix"],
    )
    return sorted(f"{record.name.normalized}={record.version}={record.build}" for record in records)


async def _watched(job: dict[str, Any]) -> list[str]:
    """rattler's own timeout limits a whole download, however well it goes. A stall is: no writing, and no computing."""
    work, before = asyncio.ensure_future(_work(job)), None
    while True:
        started = time.process_time()
        await asyncio.wait([work], timeout=job["timeout"])
        if work.done():
            return work.result()
        is_idle = time.process_time() - started < _IDLE_SHARE * job["timeout"]
        written = [_size(job[name]) for name in ("repodata", "unpacked", "prefix")]
        if is_idle and written == before:
            raise TimeoutError(f"timed out: nothing has come for {job['timeout']} s")
        before = written


def _size(root: str) -> int:
    total = 0
    for folder, _, names in os.walk(root):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total


def _main() -> int:
    try:
        print(json.dumps(asyncio.run(_watched(json.loads(Path(sys.argv[1]).read_text())))))
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return NO_SOLUTION if type(error).__name__ == "SolverError" else 1
    return 0


if __name__ == "__main__":
    status = _main()
    sys.stdout.flush()
    os._exit(status)  # rattler's threads can crash an orderly shutdown
