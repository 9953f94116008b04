"""Solves and installs conda-forge packages. A process of its own, so that rattler's memory goes when it is done.

usage: conda_worker.py JOB, a JSON file. Prints the records as JSON. Exits 3 if there is no solution.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

NO_SOLUTION = 3


async def _work(job: dict[str, Any]) -> list[str]:
    import rattler

    downloads = Path(job["downloads"])
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in job["virtual"].items()
    ]
    gateway = rattler.Gateway(cache_dir=downloads / "repodata")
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


def _main() -> int:
    try:
        print(json.dumps(asyncio.run(_work(json.loads(Path(sys.argv[1]).read_text())))))
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return NO_SOLUTION if type(error).__name__ == "SolverError" else 1
    return 0


if __name__ == "__main__":
    status = _main()
    sys.stdout.flush()
    os._exit(status)  # rattler's threads can crash an orderly shutdown
