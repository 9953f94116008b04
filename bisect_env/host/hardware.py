"""The processor that this process was given."""

import os
import platform
from pathlib import Path

from bisect_env.errors import BisectEnvError
from bisect_env.model.environment import Target


def cores() -> int:
    return len(os.sched_getaffinity(0))


def cpu_field(*names: str) -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        name, _, value = line.partition(":")
        if name.strip() in names:
            return value.strip()
    return ""


def cpu_name() -> str:
    return cpu_field("model name") or platform.machine()


def cpu_identity() -> tuple[str, str, int]:
    """What can change a result: kernels are picked by the flags, and sums are split by the number of cores."""
    return cpu_name(), cpu_field("flags", "Features"), cores()


def target() -> Target:
    library, version = platform.libc_ver()
    if library != "glibc":
        raise BisectEnvError("bisect-env needs Linux with glibc")
    return Target(platform.machine(), version)
