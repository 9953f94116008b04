"""Lists the file that each top-level module came from, in every Python of a run, be it the environment's or not."""

import atexit
import contextlib
import os
import sys


def install():
    # type: () -> None
    atexit.register(save, os.path.join(os.environ["BISECT_ENV_RUN"], "out", "origins"))


def save(path):
    # type: (str) -> None
    lines = []
    for name, module in list(sys.modules.items()):
        with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
            if "." not in name:  # getattr would make a lazy module load
                lines.append(os.fsencode(name + " " + object.__getattribute__(module, "__dict__")["__file__"] + "\n"))
    with contextlib.suppress(OSError), open(path, "ab", buffering=0) as stream:
        stream.write(b"".join(lines))
