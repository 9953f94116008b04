"""Keeps this process and its children from changing the host's files, by the best means that the kernel has.

mounts      a private view of the files: writes are thrown away where `_bisect_env_mounts` can, and else refused
landlock    the kernel refuses writes
hook        `_bisect_env_refuse` refuses those that Python code makes, which guards only against accidents

usage: _bisect_env_confine.py RULES COMMAND..., where RULES is JSON with `scratch` (a folder of the command's own),
`writable` (other paths whose changes are to last) and `named` (paths that the command is likely to write to).
"""

import contextlib
import glob
import json
import os
import struct
import sys

GUEST = os.path.dirname(os.path.abspath(__file__))
ALWAYS_WRITABLE = ("/dev", "/proc")  # CUDA names its threads through /proc, and fails if it cannot
REPORT = "confined.json"
MOST_GUARDED = 500

# From the kernel's landlock.h. The numbers of the calls are the same on every architecture.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF, PR_SET_NO_NEW_PRIVS = 444, 445, 446, 38
ASK_VERSION, PATH_BENEATH = 1, 1
WRITE_FILE, TRUNCATE = 1 << 1, 1 << 14
CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))


def confine(rules):
    # type: (dict) -> tuple
    """Returns the means, and the folder of changes for each path whose writes are thrown away. Needs one thread."""
    writable = [os.path.realpath(path) for path in [rules["scratch"]] + rules["writable"] if os.path.exists(path)]
    if "/" in writable:
        return "", {}
    means, layers = "hook", {}
    with contextlib.suppress(ImportError):  # a Python built without libffi has no ctypes
        import _bisect_env_mounts as mounts

        if mounts.are_allowed():
            means, layers = "mounts", mounts.shield(writable, rules["named"], ALWAYS_WRITABLE)
        # On top of the mounts too, since a filesystem that the host mounts later arrives writable.
        if landlock(writable + list(layers) + list(ALWAYS_WRITABLE), mounts.call) and means == "hook":
            means = "landlock"
    os.environ.update(BISECT_ENV_CONFINED=means, BISECT_ENV_WRITABLE="\n".join(writable))
    # Processes need /dev/shm, where people also keep data. Only the hook can tell what was there from what is new.
    exposed = sorted(glob.glob("/dev/shm/*"))[:MOST_GUARDED] if "/dev/shm" not in layers else []
    if means == "hook" or exposed:
        os.environ["BISECT_ENV_GUARDED"] = "\n".join(exposed)
    return means, layers


def landlock(writable, call):
    # type: (list, object) -> bool
    """Version 1, before Linux 5.19, is not used: it refuses every move of a file to another folder."""
    try:
        version = call("syscall", CREATE_RULESET, None, 0, ASK_VERSION)
    except OSError:
        return False
    if version < 2:
        return False
    of_files = WRITE_FILE | (TRUNCATE if version > 2 else 0)
    ruleset = call("syscall", CREATE_RULESET, struct.pack("=Q", of_files | CHANGE_FOLDER), 8, 0)
    for path in writable:
        place, rights = os.open(path, os.O_PATH), of_files | (CHANGE_FOLDER if os.path.isdir(path) else 0)
        call("syscall", ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
        os.close(place)
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    return True


def report(folder, means, layers):
    # type: (str, str, dict) -> None
    """Tells the host the means, and whether any change was thrown away."""
    discarded = any(os.listdir(changes) for changes in layers.values())
    with open(os.path.join(folder, REPORT), "w") as stream:
        json.dump({"means": means, "discarded": discarded}, stream)


if __name__ == "__main__":
    _rules = json.loads(sys.argv[1])
    sys.path.insert(0, GUEST)
    _means, _layers = confine(_rules)
    report(_rules["scratch"], _means, {})
    if "BISECT_ENV_GUARDED" in os.environ:  # sitecustomize.py installs the hook
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [GUEST, os.environ.get("PYTHONPATH")]))
    os.execvp(sys.argv[2], sys.argv[2:])
