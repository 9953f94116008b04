"""Finds a probe and describes it."""

import ast
import contextlib
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.host import bundled
from bisect_env.model.probe import Probe
from bisect_env.probe import data
from bisect_env.probe.source import Source

OFFERED = ("device", "gpu")
"""Parameters that the tool fills in when `probe()` names them."""


def locate(text: str) -> Path:
    path = Path(text)
    if path.is_file():
        return path
    if path.parent == Path("probes") and (bundled.PROBES / path.name).is_file():
        return bundled.PROBES / path.name
    if path.is_dir():
        raise UsageError(f"the probe {text} is a folder", did_you_mean(f"{text}/probe.py", map(str, path.glob("*.py"))))
    choices = [*map(str, path.parent.glob("*.py")), *(f"probes/{each.name}" for each in bundled.PROBES.glob("*.py"))]
    raise UsageError(f"there is no probe {text}", did_you_mean(text, choices))


def describe(path: Path, source: Source, args: Sequence[str], extra: Sequence[str], params: Collection[str]) -> Probe:
    """`extra` is `--data`; `params` are the names that have a value."""
    path = Path(os.path.abspath(path))
    sources, imports, local = follow_imports(path, source)
    args, files = data.named_in_arguments(args, path.parent)
    files |= data.named_in_source(set().union(*(each.strings for each in sources.values())), path.parent)
    files |= package_data(sources, path.parent)
    files |= data.given(extra, path.parent)
    files |= {str(each.relative_to(path.parent)): each for each in sources}
    probe = Probe(
        script=path.name,
        files=dict(sorted(files.items())),
        args=args,
        imports=frozenset(imports - local - sys.stdlib_module_names),
        local_modules=frozenset(local),
        can_fail=any(each.can_fail for each in sources.values()),
        sets_env=source.sets_env,
        oldest_python=f"3.{max(each.oldest_minor for each in sources.values())}",
    )
    return with_entry_point(probe, source, params)


def with_entry_point(probe: Probe, source: Source, params: Collection[str]) -> Probe:
    function = _entry_point(Path(probe.script), source, params)
    if function is None:
        return probe
    takes_any = bool(function.args.kwarg)
    return replace(probe, is_function=True, parameters=frozenset(_parameters(function)), takes_any=takes_any)


def follow_imports(
    path: Path, source: Source, folders: Sequence[Path] = ()
) -> tuple[dict[Path, Source], set[str], set[str]]:
    """The probe and the modules beside it that it loads; the top-level names that they need; those that are local.

    Modules in `folders` count too, and then one that cannot be read is left for the run to complain of.
    """
    sources, needed, local = {path: source}, set(), set()
    # pytest loads a package's test from above that package.
    is_member = bool(folders) and "test" in path.name and path.with_name("__init__.py").is_file()
    queue, folders = [path], [*folders] if is_member else [path.parent, *folders]
    lenient = [UsageError] if is_member or len(folders) > 1 else []
    for importer in queue:
        for wanted in sources[importer].imports:
            top = "" if wanted.level else wanted.module.partition(".")[0]
            places = (data.local_modules(wanted, importer, folder) for folder in folders)
            found = next(filter(None, places), [])
            if top and found:
                local.add(top)
            elif top and not wanted.optional:
                needed.add(top)
            for module in found:
                if module not in sources:
                    with contextlib.suppress(*lenient):
                        sources[module] = Source(module)
                        queue.append(module)
    return sources, needed, local


def package_data(sources: Mapping[Path, Source], folder: Path) -> data.Files:
    """What the modules of a local package name beside themselves."""
    nested = [(module.parent, source) for module, source in sources.items() if folder in module.parents[1:]]
    found = (file for beside, source in nested for file in data.named_in_source(source.strings, beside).values())
    return {str(file.relative_to(folder)): file for file in found}


def _entry_point(path: Path, source: Source, params: Collection[str]) -> ast.FunctionDef | None:
    function = source.function("probe")
    if function is None:
        if source.has_coroutine("probe") and not source.uses("probe"):
            raise UsageError(f"{path.name}: probe() is async", "Make it a plain function that calls asyncio.run().")
        return None
    missing = [name for name, required in _parameters(function).items() if required and name not in [*params, *OFFERED]]
    if not missing:
        return function
    if source.uses("probe"):  # the script's own helper, which happens to have this name
        return None
    raise UsageError(f"{path.name}: probe() needs a value for '{missing[0]}'", f"Pass --param {missing[0]}=VALUE.")


def _parameters(function: ast.FunctionDef) -> dict[str, bool]:
    """Each name, and whether it lacks a default."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    required = len(positional) - len(arguments.defaults)
    named = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return {each.arg: index < required for index, each in enumerate(positional)} | {
        each.arg: default is None for each, default in named
    }
