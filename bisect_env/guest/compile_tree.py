"""Compiles modules into a tree of their own, which can then be linked beside them.

usage: compile_tree.py SOURCE TARGET LIST, the last a file of paths below SOURCE with NULs between.
"""

import gc
import importlib.util
import os
import py_compile
import sys
import warnings


def main(source, target, listing):
    # type: (str, str, str) -> None
    warnings.simplefilter("ignore")
    gc.disable()
    with open(listing, "rb") as stream:
        names = [os.fsdecode(name) for name in stream.read().split(b"\0")]
    for name in names:
        compiled = importlib.util.cache_from_source(os.path.join(target, name))
        try:
            py_compile.compile(os.path.join(source, name), compiled, name, doraise=True)
        except py_compile.PyCompileError:  # wheels ship templates, and modules for other Pythons
            continue


if __name__ == "__main__":
    main(*sys.argv[1:])
