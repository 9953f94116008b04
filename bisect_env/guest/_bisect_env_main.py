"""Runs a script, `-m` or `-c` in this process, as the interpreter would have."""

import builtins
import importlib.util
import os
import runpy
import sys
import types

import _bisect_env_rewrite as rewrite


def load(path, name, source=None):
    # type: (str, str, bytes) -> types.ModuleType
    module = sys.modules[name] = types.ModuleType(name)
    if source is None:
        module.__file__ = path
        with open(path, "rb") as stream:
            source = stream.read()
    exec(rewrite.compiled(source, path, name == "__main__"), module.__dict__)
    return module


def is_usual(options, words):
    # type: (list, list) -> bool
    """Tells a Python that runs code from one that only answers a question, such as --version."""
    asks = any(option in ("-V", "-VV", "-h", "-?") for option in options) or words in (["-c"], ["-m"])
    return not asks and not (words and words[0].startswith("--"))


def run(words, work):
    # type: (list, str) -> None
    """Code with no file is given a name in `work`, which marks its frames as the probe's."""
    first = words[0] if words else "-"
    if first == "-m":
        begin(os.getcwd(), words[:1] + words[2:])
        run_module(words[1])
    elif first == "-c":
        begin("", words[:1] + words[2:])
        load(os.path.join(work, "<string>"), "__main__", os.fsencode(words[1]))
    elif first == "-":
        begin("", words or [""])
        load(os.path.join(work, "<stdin>"), "__main__", sys.stdin.buffer.read())
    elif os.path.isdir(first) or first.endswith((".zip", ".pyz", ".pyc")):
        sys.argv = words
        runpy.run_path(os.path.abspath(first), run_name="__main__")
    else:
        begin(os.path.dirname(os.path.abspath(first)), words)
        load(os.path.abspath(first), "__main__")


def begin(folder, argv):
    # type: (str, list) -> None
    sys.argv = argv
    if not sys.flags.isolated:
        sys.path.insert(0, folder)


def run_module(name):
    # type: (str) -> None
    """The interpreter would exit 1 for one that is missing, which would pass for the probe's verdict."""
    spec = importlib.util.find_spec(name)
    if spec is not None and spec.submodule_search_locations is not None:
        name += ".__main__"
        spec = importlib.util.find_spec(name)
    if spec is None:
        raise getattr(builtins, "ModuleNotFoundError", ImportError)("No module named %r" % name, name=name)
    sys.modules["__main__"] = types.ModuleType("__main__")
    runpy._run_module_as_main(name)
