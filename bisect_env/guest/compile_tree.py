"""Compiles modules into a tree of their own, which can then be linked beside them.

usage: compile_tree.py SOURCE TARGET LIST SEEN

LIST is a file of paths below SOURCE with NULs between. SEEN is a folder of earlier results by their source's hash:
most modules do not change from one release to the next.
"""

import gc
import hashlib
import importlib.util
import os
import py_compile
import struct
import sys
import warnings

TIME_AT = 8 if sys.version_info >= (3, 7) else 4  # where a .pyc holds its source's time


def compile_one(path, name, compiled, seen):
    # type: (str, str, str, str) -> None
    with open(path, "rb") as stream:
        key = hashlib.sha256(importlib.util.MAGIC_NUMBER + os.fsencode(name) + b"\0" + stream.read()).hexdigest()
    earlier = os.path.join(seen, key)
    if not os.path.exists(earlier):
        py_compile.compile(path, earlier, name, doraise=True)
    with open(earlier, "rb") as stream:
        data = stream.read()
    time = struct.pack("<I", int(os.stat(path).st_mtime) & 0xFFFFFFFF)
    os.makedirs(os.path.dirname(compiled), exist_ok=True)
    with open(compiled, "wb") as stream:
        stream.write(data[:TIME_AT] + time + data[TIME_AT + 4 :])


def main(source, target, listing, seen):
    # type: (str, str, str, str) -> None
    warnings.simplefilter("ignore")
    gc.disable()
    os.environ.pop("SOURCE_DATE_EPOCH", None)  # it would put a hash in the time's place
    with open(listing, "rb") as stream:
        names = [os.fsdecode(name) for name in stream.read().split(b"\0")]
    for name in names:
        compiled = importlib.util.cache_from_source(os.path.join(target, name))
        try:
            compile_one(os.path.join(source, name), name, compiled, seen)
        except py_compile.PyCompileError:  # wheels ship templates, and modules for other Pythons
            continue


if __name__ == "__main__":
    main(*sys.argv[1:])
