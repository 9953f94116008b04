"""Maps the modules that a probe imports, and nothing declares, to packages. A name is never guessed."""

import functools
import importlib.metadata
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name


def undeclared(
    modules: Collection[str], declared: Collection[str], providers: Callable[[str], Sequence[str]]
) -> tuple[dict[str, str], list[str]]:
    """The package to add for each module that needs one, and the modules of which nothing is known."""
    added, unknown = {}, []
    for module in sorted(modules):
        if canonicalize_name(module) in declared:
            continue
        candidates = providers(module) or _installed_providers().get(module, ())
        if any(name in declared for name in candidates):
            continue
        if providers(module) or len(candidates) == 1:
            added[module] = candidates[0]
        else:
            unknown.append(module)
    return added, unknown


@functools.cache
def _installed_providers() -> Mapping[str, list[str]]:
    """Maps modules to packages as they are installed here. What came from a path or URL has no name on an index."""
    active = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    folders = [str(site) for prefix in active for site in prefix.glob("lib/python*/site-packages")]
    providers: dict[str, list[str]] = {}
    for distribution in importlib.metadata.distributions(path=[*folders, *filter(None, sys.path)]):
        if not distribution.name or distribution.read_text("direct_url.json"):
            continue
        name = canonicalize_name(distribution.name)
        paths = (line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").splitlines())
        for module in {path.partition("/")[0].partition(".")[0] for path in paths if path.endswith((".py", ".so"))}:
            if name not in providers.setdefault(module, []):
                providers[module].append(name)
    return providers
