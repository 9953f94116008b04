"""Runs a statement as soon as a module has been imported, without importing it any earlier than the probe does."""

import importlib.util
import os
import sys
import traceback

SKIP_EXIT_CODE = 125


class Finder:
    """First on `sys.meta_path`: has the other finders find the module, and wraps its loader."""

    def __init__(self, statements):
        # type: (dict) -> None
        self.pending = dict(statements)
        self.finding = set()

    def find_spec(self, name, path=None, target=None):
        # type: (str, list, object) -> object
        if name not in self.pending or name in self.finding:
            return None
        self.finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.finding.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = Loader(spec.loader, self)
        return spec

    def apply(self, name):
        # type: (str) -> None
        """A switch that fails ends the run here: the probe might catch the error, and pass for a run with it set."""
        statement = self.pending.pop(name, "")
        top = name.partition(".")[0]
        if top != name:  # the import system does this only after the loader has returned
            parent, _, child = name.rpartition(".")
            setattr(sys.modules[parent], child, sys.modules[name])
        try:
            exec(statement, {top: sys.modules[top]})
        except Exception:
            sys.stderr.write("%sbisect-env: this environment refuses `%s`\n" % (traceback.format_exc(), statement))
            sys.stderr.flush()
            os._exit(SKIP_EXIT_CODE)


class Loader:
    def __init__(self, real, finder):
        # type: (object, Finder) -> None
        self.real = real
        self.finder = finder

    def __getattr__(self, name):
        # type: (str) -> object
        return getattr(self.real, name)

    def exec_module(self, module):
        # type: (object) -> None
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self.real
        self.real.exec_module(module)
        self.finder.apply(name)


def install(statements):
    # type: (dict) -> None
    finder = Finder(statements)
    sys.meta_path.insert(0, finder)
    for name in sorted(set(statements) & set(sys.modules)):
        finder.apply(name)
