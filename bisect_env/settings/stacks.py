"""Picks the stack that a probe belongs to."""

from collections.abc import Collection, Mapping

from packaging.utils import canonicalize_name

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.model.probe import Probe
from bisect_env.settings.catalog import Catalog, Stack

NO_STACK = "none"


def choose(
    catalog: Catalog, named: str | None, probe: Probe, declared: Collection[str], env: Mapping[str, str]
) -> str | None:
    """`declared` are the packages that the user asked for, and `env` the variables."""
    if named == NO_STACK:
        return None
    if named is not None:
        if named not in catalog.stacks:
            raise UsageError(f"unknown stack '{named}'", did_you_mean(named, catalog.stacks))
        return named
    variables = {**env, **probe.sets_env}

    def present(module: str) -> bool:
        return module in probe.imports or any(
            name in declared for name in (canonicalize_name(module), *catalog.providers(module))
        )

    def fits(stack: Stack) -> bool:
        own = stack.settings.get("env", {})
        agrees = all(variables.get(name, value) == value for name, value in own.items())
        return bool(stack.imports) and agrees and all(module in probe.imports for module in stack.imports)

    def strength(name: str) -> tuple[int, int]:
        stack = catalog.stacks[name]
        told = sum(variable in variables for variable in stack.settings.get("env", {}))
        return told, sum(map(present, (*stack.imports, *stack.prefers)))

    return max((name for name, stack in catalog.stacks.items() if fits(stack)), key=strength, default=None)
