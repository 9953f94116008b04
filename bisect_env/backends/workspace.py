"""The folder in which one probe process lives, and the variables that it has on every backend."""

import json
import shutil
from pathlib import Path

from bisect_env.backends.base import Job
from bisect_env.host import bundled
from bisect_env.model.probe import Probe

SUPERVISOR = "guest/supervise.py"
RESULTS = (
    "stdout",
    "stderr",
    "arrays",
    "returned.json",
    "raised.json",
    "status.json",
    "files",
    "extras.json",
    "imported",
)
VARIABLES = {
    "LANG": "C.UTF-8",
    "MPLBACKEND": "agg",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONNOUSERSITE": "1",
    "PYTHONUNBUFFERED": "1",  # what was printed survives a crash
    "USER": "nobody",
}


def lay_out(folder: Path, job: Job, *, lifeline: bool) -> None:
    """With a `lifeline`, the guest ends the probe when its stdin closes."""
    for name in ("guest", "home", "tmp", "out"):
        (folder / name).mkdir(parents=True)
    for script in bundled.GUEST.glob("*.py"):
        shutil.copyfile(script, folder / "guest" / script.name)
    copy_probe(job.probe, folder / "work")
    described = {
        "script": job.probe.script,
        "args": job.probe.args,
        "is_function": job.probe.is_function,
        "offered": job.offered,
        "params": job.params,
        "env": job.env,
        "after_import": job.after_import,
        "command": job.probe.command,
        "seed": job.seed,
        "keep": job.keep,
        "device": job.gpu.kind if job.gpu else "cpu",
        "timeout": job.timeout,
        "lifeline": lifeline,
    }
    (folder / "job.json").write_text(json.dumps(described))


def copy_probe(probe: Probe, into: Path) -> None:
    for name, source in probe.files.items():
        (into / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, into / name)
        (into / name).chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)
