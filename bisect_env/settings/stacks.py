"""Picks the stack that a probe belongs to."""

from collections.abc import Collection, Mapping

from packaging.utils import canonicalize_name

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.model.probe import Probe
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.facts import Stack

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

    def is_declared(module: str) -> bool:
        return any(name in declared for name in (canonicalize_name(module), *catalog.providers(module)))

    def variables_set(stack: Stack) -> int:
        """How many of the stack's own variables, such as KERAS_BACKEND, the user or the probe sets."""
        return sum(variable in variables for variable in stack.settings.get("env", {}))

    def brings_an_import(stack: Stack) -> bool:
        """The user has asked for the stack's package, and the probe imports what comes with that."""
        brought = any(module in probe.imports and not is_declared(module) for module in stack.brings)
        return brought and all(map(is_declared, stack.imports))

    def fits(stack: Stack) -> bool:
        agrees = all(variables.get(name, value) == value for name, value in stack.settings.get("env", {}).items())
        imported = all(module in probe.imports for module in stack.imports)
        switched_on = variables_set(stack) and any(module in probe.imports for module in stack.prefers)
        return bool(stack.imports and agrees and (imported or switched_on or brings_an_import(stack)))

    def strength(name: str) -> tuple[int, bool, int]:
        stack = catalog.stacks[name]
        present = sum(module in probe.imports or is_declared(module) for module in (*stack.imports, *stack.prefers))
        return variables_set(stack), brings_an_import(stack), present

    return max((name for name, stack in catalog.stacks.items() if fits(stack)), key=strength, default=None)
