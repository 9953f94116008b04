"""The search as it is done without bisect-env: `git bisect run` over a list of releases, in fresh environments.

git runs this file for each step: speed_by_hand.py pip|uv CASE FOLDER.
"""

import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from speed_cases import CASES

SKIP = 125
TOLERANCE = 1e-5


def bisect(tool: str, name: str, releases: list[str], folder: Path) -> tuple[str, int]:
    """The first bad release, and the environments that it took. The newest is taken on trust to be bad."""

    def git(*words: str) -> str:
        command = ["git", "-c", "user.name=benchmark", "-c", "user.email=", *words]
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout

    git("init")
    for release in releases:
        (folder / "release").write_text(release)
        git("add", "release")
        git("commit", "-m", release)
    oldest = output(tool, name, releases[0], folder)
    (folder / "expected").write_text(oldest or sys.exit("the oldest release does not run"))
    git("bisect", "start", "HEAD", f"HEAD~{len(releases) - 1}")
    steps = len(re.findall(r"(?m)^running ", git("bisect", "run", sys.executable, __file__, tool, name, str(folder))))
    return git("log", "-1", "--format=%s", "refs/bisect/bad").strip(), steps + 1


def output(tool: str, name: str, release: str, folder: Path) -> str | None:
    from uv import find_uv_bin

    case = CASES[name]
    base = shutil.which(case.python) or sys.exit(f"{case.python} is not on PATH")
    venv, wanted = folder / "venv", [f"{case.package}=={release}", *case.beside]
    python = venv / "bin/python"
    steps = {
        "pip": [[base, "-m", "venv", venv], [python, "-m", "pip", "install", *wanted]],
        "uv": [
            [find_uv_bin(), "venv", "-p", base, venv],
            [find_uv_bin(), "pip", "install", "-p", python, *wanted],
        ],
    }
    caches = {name: str(folder / "cache") for name in ("PIP_CACHE_DIR", "UV_CACHE_DIR", "KERAS_HOME")}
    shutil.rmtree(venv, ignore_errors=True)
    for command in [*steps[tool], [python, case.probe]]:
        done = subprocess.run(
            command, env=os.environ | caches | {"KERAS_BACKEND": "jax"}, capture_output=True, text=True
        )
        if done.returncode:
            return None
    return done.stdout


def step(tool: str, name: str, folder: Path) -> int:
    printed = output(tool, name, (folder / "release").read_text(), folder)
    if printed is None:
        return SKIP
    pairs = zip(printed.split(), (folder / "expected").read_text().split(), strict=True)
    close = (one == other or math.isclose(float(one), float(other), abs_tol=TOLERANCE) for one, other in pairs)
    return int(not all(close))


if __name__ == "__main__":
    sys.exit(step(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
