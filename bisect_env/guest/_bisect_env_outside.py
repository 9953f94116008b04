"""Notes the files that a run reads or writes outside its own folder, since one may carry a result to the next run.

It takes an audit hook, which Python has from 3.8 on. Files that compiled code opens are not seen.
"""

import os
import sys

import _bisect_env_journal as journal

SYSTEM = ("/proc", "/sys", "/etc", "/usr", "/lib", "/lib64", "/run", "/var/run")
CODE = (".py", ".pyc", ".so")
EVENTS = frozenset(["open", "os.rename", "sqlite3.connect"])
MOST_FILES = 200


def install():
    # type: () -> None
    if not hasattr(sys, "addaudithook"):
        return
    inside = [journal.FOLDER, sys.prefix, sys.base_prefix, os.environ.get("HOME", "")] + list(SYSTEM)
    inside += [entry for entry in sys.path if entry.endswith("-packages")]
    inside = tuple({os.path.join(spelt, "") for each in inside if each for spelt in (each, os.path.realpath(each))})
    lasting = tuple(os.path.join(path, "") for path in os.environ.get("BISECT_ENV_WRITABLE", "/").split("\n"))
    read, wrote = set(), set()

    def note(path, reads, writes):
        # type: (object, bool, bool) -> None
        path = os.path.abspath(os.fsdecode(path))
        if path.startswith("/dev/") and not path.startswith("/dev/shm/"):
            return
        if path.startswith(inside) or path.endswith(CODE) or "-packages/" in path or "/__pycache__/" in path:
            return
        if reads and path not in read and path not in wrote and len(read) < MOST_FILES and os.path.isfile(path):
            read.add(path)
            journal.write(read=path, changed=os.path.getmtime(path))
        if writes and path not in wrote and len(wrote) < MOST_FILES:
            wrote.add(path)
            if os.path.join(os.path.realpath(path), "").startswith(lasting):
                journal.write(wrote=path)

    def hook(event, arguments):
        # type: (str, tuple) -> None
        if event not in EVENTS:
            return
        try:
            if event == "open":
                flags = arguments[2]
                note(arguments[0], not flags & (os.O_WRONLY | os.O_TRUNC), bool(flags & (os.O_WRONLY | os.O_RDWR)))
            elif event == "os.rename":
                note(arguments[1], False, True)
            else:
                note(arguments[0], True, False)
        except Exception:  # a descriptor in place of a path, or Python is shutting down
            return

    sys.addaudithook(hook)
