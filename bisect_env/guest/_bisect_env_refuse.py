"""Refuses the writes that Python code makes outside the writable folders, where the kernel cannot.

It takes an audit hook, which Python has from 3.8 on. Compiled code and other programs are not stopped.
"""

import errno
import os
import sys

CHANGED_PATHS = {
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.rmdir": [(0, 1)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "os.utime": [(0, 3)],
    "open": [(0, None)],
    "shutil.rmtree": [(0, 1)],
}
"""For each event, the positions among its arguments of a path and of the folder's descriptor that it starts from."""
FOLLOWS_LINKS = ("open", "os.chmod", "os.chown", "os.truncate", "os.utime")
WRITES = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_CREAT


def folders_in(variable):
    # type: (str) -> tuple
    return tuple(os.path.join(path, "") for path in os.environ[variable].split("\n") if path)


def install():
    # type: () -> None
    writable, guarded = folders_in("BISECT_ENV_WRITABLE"), folders_in("BISECT_ENV_GUARDED")
    is_the_only_guard = os.environ["BISECT_ENV_CONFINED"] == "hook"

    def is_refused(path):
        # type: (str) -> bool
        is_open = not is_the_only_guard or path.startswith(("/dev/", "/proc/"))
        return not path.startswith(writable) and (path.startswith(guarded) or not is_open)

    def hook(event, arguments):
        # type: (str, tuple) -> None
        if event not in CHANGED_PATHS or (event == "open" and not arguments[2] & WRITES):
            return
        for at, start in CHANGED_PATHS[event]:
            if isinstance(arguments[at], int):  # it is open already
                continue
            path = os.fsdecode(arguments[at])
            descriptor = arguments[start] if start and start < len(arguments) else None
            if descriptor is not None and descriptor >= 0:
                path = os.path.join("/proc/self/fd/%d" % descriptor, path)
            parent, name = (path, "") if event in FOLLOWS_LINKS else os.path.split(path)
            real = os.path.normpath(os.path.join(os.path.realpath(parent), name))
            if is_refused(real + "/") and not (event == "os.mkdir" and os.path.isdir(real)):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), real)

    if hasattr(sys, "addaudithook"):
        sys.addaudithook(hook)
