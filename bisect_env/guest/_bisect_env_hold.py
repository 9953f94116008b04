"""The probe's side of the inspector: keeps its process alive at the end until the supervisor has looked at it."""

import atexit
import contextlib
import faulthandler
import os

import _bisect_env_ask as ask

HOLD = b"\0"
PIPE_BYTES = os.sysconf("SC_PAGE_SIZE")


def install(descriptor, device):
    # type: (int, str) -> object
    """Returns the function that holds."""
    os.set_inheritable(descriptor, False)
    pipe, pid, real_exit = os.fstat(descriptor), os.getpid(), os._exit

    def hold():
        # type: () -> None
        with contextlib.suppress(OSError):
            if os.path.samestat(pipe, os.fstat(descriptor)):  # the probe may have closed it, and reused its number
                name = gpu_in_use() if device == "cuda" and os.getpid() == pid else ""
                os.write(descriptor, HOLD + name.encode("ascii", "replace") + b" " + HOLD)
                for _ in range(2):
                    os.write(descriptor, HOLD * PIPE_BYTES)  # a full page holds where writes are not packets, too

    def _exit(status):
        # type: (int) -> None
        try:
            hold()
        finally:
            real_exit(status)

    faulthandler.enable(descriptor)
    atexit.register(hold)
    os._exit = _exit
    return hold


def gpu_in_use():
    # type: () -> str
    """The driver's own word, for hosts where the memory map does not show it. Only a loaded driver is asked."""
    try:
        return ", ".join(ask.gpus_in_use(ask.loaded("libcuda.so.1")))
    except (OSError, AttributeError):
        return ""
