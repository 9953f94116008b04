"""bisect-env beside `git bisect run` with pip and with uv, on 41 Keras releases. Each starts with an empty cache.

usage: python benchmarks/speed.py [pip] [uv] [venv] [docker]   (default: all, which takes about ten minutes)
"""

import contextlib
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import speed_by_hand

from bisect_env.host.files import disk_usage

TOOL = [sys.executable, "-m", "bisect_env"]
HELD = ["--with", "jax", "--with", "packaging", "--env", "KERAS_BACKEND=jax", "--device", "cpu", "--json"]
AXIS = "keras>=3.0.0,<=3.16.0"
seconds: dict[str, float] = {}


@contextlib.contextmanager
def timed(name: str) -> Iterator[list[str]]:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    remarks: list[str] = []
    os.sync()
    began, cpu_before = time.monotonic(), cpu()
    yield remarks
    seconds[name] = time.monotonic() - began
    print(f"{name:<22}{seconds[name]:7.1f} s {cpu() - cpu_before:7.1f} s of CPU   {', '.join(remarks)}", flush=True)


def call(folder: Path, *words: str) -> tuple[dict, int]:
    """What it prints, and the peak memory of its own process."""
    env, peak = os.environ | {"BISECT_ENV_CACHE": str(folder / "cache")}, 0
    with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
        tool = subprocess.Popen([*TOOL, *words], cwd=folder, env=env, stdout=out, stderr=err)
        while tool.poll() is None:
            status = Path(f"/proc/{tool.pid}/status").read_text().partition("VmHWM:")[2].split()
            peak = max(peak, int(status[0]) * 1024 if status else 0)
            time.sleep(0.02)
    if tool.returncode:
        sys.exit((folder / "stderr").read_text())
    return json.loads((folder / "stdout").read_text()), peak


def search(name: str, folder: Path, backend: str) -> dict:
    with timed(name) as remarks:
        result, peak = call(folder, "run", "probe.py", "--axis", AXIS, *HELD, "--quick", "--backend", backend)
        remarks += [each["after"] for each in result["boundaries"]]
        remarks += [f"{result['builds']} environments", f"{result['runs']} runs", f"peak {peak / 1e6:.0f} MB"]
    return result


@contextlib.contextmanager
def empty_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(speed_by_hand.PROBE, Path(name, "probe.py"))
        yield Path(name)


def by_hand(tool: str) -> None:
    with empty_folder() as folder:
        cells = call(folder, "matrix", "probe.py", "--axis", AXIS, *HELD)[0]["cells"]
    with empty_folder() as folder:
        with timed(f"{tool} by hand") as remarks:
            first_bad, environments = speed_by_hand.bisect(tool, [cell["value"] for cell in cells], folder)
            remarks += [first_bad, f"{environments} environments"]
        print(f"  one environment: {disk_usage(folder / 'venv') / 1e6:.0f} MB")


def on_venv() -> None:
    with empty_folder() as folder:
        result = search("venv", folder, "venv")
        print(f"  cache: {disk_usage(folder / 'cache') / 1e6:.0f} MB for {result['builds']} environments")
        search("the same again", folder, "venv")
        with (folder / "probe.py").open("a") as probe:
            probe.write("# edited\n")
        search("an edited probe", folder, "venv")


def on_docker() -> None:
    """Its runtime image and Python are there beforehand, and no package is."""
    with empty_folder() as folder:
        (folder / "first.py").write_text("import six\nassert six.PY3")
        python = f"{sys.version_info.major}.{sys.version_info.minor}"
        call(folder, "run", "first.py", "--axis=six=1.16.0", f"--python={python}", "--backend=docker", "--json")
        search("docker", folder, "docker")
        call(folder, "cache", "prune", "--json")


def help_seconds() -> float:
    began = time.monotonic()
    subprocess.run([*TOOL, "--help"], check=True, capture_output=True)
    return time.monotonic() - began


def main(chosen: list[str]) -> None:
    methods = {"pip": lambda: by_hand("pip"), "uv": lambda: by_hand("uv"), "venv": on_venv, "docker": on_docker}
    for name in chosen or methods:
        methods[name]()
    print(f"--help: {statistics.median(help_seconds() for _ in range(9)):.2f} s")
    for one, other, target in [
        ("pip by hand", "venv", "at least 3"),
        ("uv by hand", "venv", "at least 1.2"),
        ("the same again", "venv", "at most 0.05"),
        ("docker", "venv", "at most 1.25"),
    ]:
        if {one, other} <= seconds.keys():
            print(f"{one} / {other}: {seconds[one] / seconds[other]:.3f} ({target})")


if __name__ == "__main__":
    main(sys.argv[1:])
