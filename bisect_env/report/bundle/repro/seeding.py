"""repro.py seeds as the search did: in a few lines where those do the same, else with the guest's own hooks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bisect_env.host import bundled
from bisect_env.report.bundle.fault import SavedFault, SavedSide
from bisect_env.settings.catalog import Catalog

_LINES = {
    "numpy": "numpy.random.seed(0)",
    "torch": "torch.manual_seed(0)",
    "tensorflow": "tensorflow.random.set_seed(87654321)",
}
# Generators that only a hook reaches, further Pythons, and what must happen before a library loads.
_NEEDS_HOOKS = re.compile(
    r"\b(?:default_rng|RandomState|SeedSequence|PCG64\w*|MT19937|Philox|SFC64)\(\s*(?:(?:seed=)?None)?\s*\)"
    r"|subprocess|multiprocessing|os\.system|environ(?:\[[^\]]*\] *=[^=]|\.(?:setdefault|update))|putenv"
)
_OTHER_SEED = "BISECT_ENV_OTHER_SEED"
"""Set where the fault was found with a seed other than 0. Only the hooks read it."""
_HOOKS = ("_bisect_env_hooks.py", "_bisect_env_seeds.py")
_SITECUSTOMIZE = b'''"""Seeds each generator as its module loads, in every Python process that repro.py starts."""

import os

import _bisect_env_seeds

_bisect_env_seeds.install(os.getcwd())
'''


@dataclass(frozen=True)
class Seeds:
    """Lines for repro.py, or else files for the folder beside it."""

    lines: tuple[str, ...] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)


def choose(fault: SavedFault, catalog: Catalog) -> Seeds:
    if fault.settings.get("no-seed"):
        return Seeds()
    installed = [_libraries(side, catalog) for side in fault.sides]
    if _needs_hooks(fault, installed):
        hooks = {f"seeds/{name}": (bundled.GUEST / name).read_bytes() for name in _HOOKS}
        return Seeds(files={"seeds/sitecustomize.py": _SITECUSTOMIZE, **hooks})
    lines = (line for module in installed[0] for line in (f"import {module}", _LINES[module]))
    return Seeds(lines=("", "# Seeded as in the runs that found it.", "random.seed(0)", *lines))


def _libraries(side: SavedSide, catalog: Catalog) -> dict[str, str]:
    """The version of each installed module that has a generator to seed."""
    versions = side.versions
    return {module: versions[name] for module in _LINES for name in catalog.providers(module) if name in versions}


def _needs_hooks(fault: SavedFault, installed: Sequence[Mapping[str, str]]) -> bool:
    probe = fault.case.probe
    if probe.command or probe.local_modules or _NEEDS_HOOKS.search(fault.source.text):
        return True
    if any(_OTHER_SEED in launch.env for side in fault.sides for launch in side.launches):
        return True
    if any(each.get("tensorflow", "").startswith(("0.", "1.")) for each in installed):  # seeded graph by graph
        return True
    # An import of ours must be one that the probe makes anyway, or it could hide a fault at import, or cost seconds.
    not_imported = installed[0].keys() - probe.imports - {"numpy"}
    return bool(not_imported) or installed[0].keys() != installed[-1].keys()
