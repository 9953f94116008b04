"""repro.py seeds as the search did: in a few lines where those do the same, else with the guest's own hooks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from bisect_env.host import bundled
from bisect_env.report.bundle.dossier import Dossier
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
_HOOKS = ("_bisect_env_hooks.py", "_bisect_env_seeds.py")
_START = b'''"""Seeds each generator as its module loads, in every Python process that repro.py starts."""

import os

import _bisect_env_seeds

_bisect_env_seeds.install(os.getcwd())
'''


@dataclass(frozen=True)
class Seeds:
    lines: tuple[str, ...] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)


def choose(dossier: Dossier, catalog: Catalog) -> Seeds:
    if dossier.settings.get("no-seed"):
        return Seeds()
    probe = dossier.case.probe
    installed = [
        {
            module: half.versions[name]
            for module in _LINES
            for name in catalog.providers(module)
            if name in half.versions
        }
        for half in dossier.halves
    ]
    present = [set(each) for each in installed]
    is_old = any(each.get("tensorflow", "").startswith(("0.", "1.")) for each in installed)
    # An import of ours must be one that the probe makes anyway, or it could hide a fault at import, or cost seconds.
    unasked = present[0] - probe.imports - {"numpy"}
    is_plain = not (probe.command or probe.local_modules or _NEEDS_HOOKS.search(dossier.source.text))
    if is_plain and not (is_old or unasked) and present[0] == present[-1]:
        own = [line for name, seed in _LINES.items() if name in present[0] for line in (f"import {name}", seed)]
        return Seeds(("", "# Seeded as in the runs that found it.", "random.seed(0)", *own))
    hooks = {f"seeds/{name}": (bundled.GUEST / name).read_bytes() for name in _HOOKS}
    return Seeds(files={"seeds/sitecustomize.py": _START, **hooks})
