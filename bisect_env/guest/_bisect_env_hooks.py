"""Acts as soon as a module has been imported, without importing it any earlier than the probe does.

Every Python process of a run loads this, so it imports nothing that Python's own start has not.
"""

import os
import sys

SKIP_EXIT_CODE = 125


class Finder:
    """First on `sys.meta_path`: has the finders after it find the module, and wraps its loader."""

    def __init__(self, actions):
        # type: (dict) -> None
        self.pending = dict(actions)

    def find_spec(self, name, path=None, target=None):
        # type: (str, list, object) -> object
        if name not in self.pending or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = Loader(spec.loader, self)
                return spec
        return None

    def apply(self, name):
        # type: (str) -> None
        if name in self.pending:
            self.pending.pop(name)(sys.modules[name])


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


def watch(actions):
    # type: (dict) -> None
    """Each action is given its module. Those of an earlier call come first."""
    finder = Finder(actions)
    sys.meta_path.insert(0, finder)
    for name in sorted(set(actions) & set(sys.modules)):
        finder.apply(name)


def after_import(actions):
    # type: (dict) -> None
    """For what the probe has not asked for, and which so must not fail it: any module may have a framework's name."""
    watch({name: harmless(action) for name, action in actions.items()})


def harmless(function):
    # type: (object) -> object
    def call(*arguments):
        try:
            return function(*arguments)
        except Exception:
            return None

    return call


def install(statements):
    # type: (dict) -> None
    watch({name: switch(name, statement) for name, statement in statements.items()})


def switch(name, statement):
    # type: (str, str) -> object
    """A switch that fails ends the run here: the probe might catch the error, and pass for a run with it set."""

    def apply(module):
        top = name.partition(".")[0]
        if top != name:  # the import system does this only after the loader has returned
            parent, _, child = name.rpartition(".")
            setattr(sys.modules[parent], child, module)
        try:
            exec(statement, {top: sys.modules[top]})
        except Exception:
            import traceback

            sys.stderr.write("%sbisect-env: this environment refuses `%s`\n" % (traceback.format_exc(), statement))
            sys.stderr.flush()
            os._exit(SKIP_EXIT_CODE)

    return apply
