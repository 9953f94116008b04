"""Runs at the start of every Python process of a run, and sets up seeding and the pytest plugin.

The supervisor puts this folder on PYTHONPATH. For a process that drops that, a .pth file may run this file too.
"""

import os
import sys

GUEST = os.path.dirname(os.path.abspath(__file__))


def install():
    # type: () -> None
    import _bisect_env_hooks as hooks
    import _bisect_env_seeds as seeds

    find_bytecode_below(os.path.join(sys.prefix, "inherited-bytecode"))
    if os.path.exists(os.path.join(os.environ["BISECT_ENV_RUN"], "edits.json")):
        import _bisect_env_edits as edits

        edits.install(os.environ["BISECT_ENV_RUN"])
    if os.environ.get("BISECT_ENV_SEED"):
        seeds.install(os.path.join(os.environ["BISECT_ENV_RUN"], "work"))
    import _bisect_env_draws as draws

    draws.install()
    if os.environ.get("BISECT_ENV_REDRAW"):
        import _bisect_env_redraw as redraw

        redraw.install(os.environ["BISECT_ENV_REDRAW"].split(","))
    if os.environ.get("BISECT_ENV_CLOCK"):
        import _bisect_env_clock as clock

        clock.install(int(os.environ["BISECT_ENV_CLOCK"]))
    import _bisect_env_origins as origins
    import _bisect_env_outside as outside

    origins.install()
    outside.install()
    hooks.after_import({"_pytest.config": add_plugin})


def find_bytecode_below(folder):
    # type: (str) -> None
    """PYTHONPYCACHEPREFIX would hide all the bytecode that is in its usual place. Python still checks the source."""
    if not os.path.isdir(folder):
        return
    machinery = sys.modules["_frozen_importlib_external"]
    usual = machinery.cache_from_source

    def cache_from_source(*given, **named):
        # type: (*object, **object) -> str
        path = usual(*given, **named)
        return folder + path if os.path.isfile(folder + path) else path

    machinery.cache_from_source = cache_from_source


def add_plugin(config):
    # type: (object) -> None
    """PYTEST_PLUGINS would break a pytest that is started without this folder on its path."""
    sys.path.insert(0, GUEST)
    try:
        import _bisect_env_pytest as plugin
    finally:
        sys.path.remove(GUEST)
    config.default_plugins += (plugin.__name__,)


def run_the_one_that_this_hides():
    # type: () -> None
    this = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


try:
    sys.path.insert(0, GUEST)
    if "BISECT_ENV_GUARDED" in os.environ and "_bisect_env_refuse" not in sys.modules:
        import _bisect_env_refuse

        _bisect_env_refuse.install()
    if sys.version_info >= (3, 5) and "BISECT_ENV_RUN" in os.environ and "_bisect_env_draws" not in sys.modules:
        install()
finally:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != GUEST]
if __name__ == "sitecustomize":
    run_the_one_that_this_hides()
