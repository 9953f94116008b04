"""Compiles a folder of modules into a tree of its own, which can then be linked beside them.

usage: compile_tree.py SOURCE TARGET
"""

import importlib.util
import os
import py_compile
import sys
import warnings

SELDOM_IMPORTED = ("tests", "include")


def main(source, target):
    # type: (str, str) -> None
    warnings.simplefilter("ignore")
    for folder, folders, names in os.walk(source):
        folders[:] = [name for name in folders if name not in SELDOM_IMPORTED]
        for path in (os.path.join(folder, name) for name in names if name.endswith(".py")):
            relative = os.path.relpath(path, source)
            compiled = importlib.util.cache_from_source(os.path.join(target, relative))
            try:
                py_compile.compile(path, compiled, relative, doraise=True)
            except py_compile.PyCompileError:  # wheels ship templates, and modules for other Pythons
                continue


if __name__ == "__main__":
    main(*sys.argv[1:])
