"""Checks the settings of one source against the schema, and merges sources by strength."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.settings import values
from bisect_env.settings.schema import ATTRIBUTES, OPTIONS, Option, Settings

Layer = Mapping[str, Any]
"""Parsed values by attribute of `Settings`; only those that the source gave."""


class _Pairs(dict[str, Any]):
    """The values of a NAME=VALUE setting, with what parsing them loses."""

    spelt: Mapping[str, Any] = {}
    """1e-3 is not 0.001 to a command."""
    unvalued: tuple[str, ...] = ()


def parse(
    raw: Mapping[str, Any], place: Callable[[str], str], folder: Path | None = None, other_keys: Iterable[str] = ()
) -> Layer:
    """`place` says where a key was written. `other_keys` are valid there too, and only serve as suggestions."""
    layer = {}
    for key, value in raw.items():
        attribute = ATTRIBUTES.get(key.replace("_", "-"))
        if attribute is None:
            raise UsageError(f"{place(key)}: unknown key '{key}'", did_you_mean(key, [*ATTRIBUTES, *other_keys]))
        if value is not None:
            try:
                layer[attribute] = _shaped(OPTIONS[attribute], value, folder)
            except ValueError as error:
                raise UsageError(f"{place(key)}: {error}") from None
    return layer


def merge(*weakest_first: Layer) -> Settings:
    merged: dict[str, Any] = {}
    for layer in weakest_first:
        if "axis" in layer and "axis" in merged and _leading_name(layer["axis"]) != _leading_name(merged["axis"]):
            merged = {name: value for name, value in merged.items() if name not in ("good", "bad", "skip")}
        for name, value in layer.items():
            merged[name] = _combined(name, merged[name], value) if name in merged else value
    return Settings(**merged)


def as_spelt(layer: Layer) -> Layer:
    """With parameters and variants as the text that was written."""
    return {name: (value.spelt or value) if isinstance(value, _Pairs) else value for name, value in layer.items()}


def secrets(*weakest_first: Layer) -> tuple[str, ...]:
    """The variables that were named without a value."""
    names: list[str] = []
    for env in (layer.get("env", {}) for layer in weakest_first):
        names = [*(name for name in names if name not in env), *getattr(env, "unvalued", ())]
    return tuple(sorted(set(names)))


def package_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def axis_names(settings: Settings) -> list[str]:
    return [_leading_name([axis]) for axis in settings.axis]


def _leading_name(axes: Sequence[str]) -> str:
    return canonicalize_name(re.split(r"[^\w.:-]", axes[0])[0]) if axes else ""


def _combined(name: str, weaker: Any, stronger: Any) -> Any:
    shape = OPTIONS[name].shape
    if name == "with_":
        replaced = {package_name(requirement) for requirement in stronger}
        weaker = [requirement for requirement in weaker if package_name(requirement) not in replaced]
    if OPTIONS[name].parse is values.tolerance:  # the last that fits an output holds
        return (*weaker, *stronger)
    if shape == "many" and name != "axis":
        return tuple(dict.fromkeys([*weaker, *stronger]))
    return {**weaker, **stronger} if shape in ("pairs", "lists") else stronger


def _shaped(option: Option, value: Any, folder: Path | None) -> Any:
    if option.parse is values.tolerance:
        tables = (item.items() if isinstance(item, dict) else [(None, item)] for item in _listed(value))
        value = [item if name is None else f"{name}={item}" for table in tables for name, item in table]
    if option.shape == "many":
        return tuple(_scalar(option, item, folder) for item in _listed(value))
    if option is OPTIONS["env"]:
        return _variables(option, _listed(value), folder)
    if option.shape == "pairs":
        empty = None if option.parse is values.literal else ""
        pairs = _Pairs({name: empty if item is None else _scalar(option, item, folder) for name, item in _pairs(value)})
        if option.parse is values.literal:
            pairs.spelt = {name: _spelling(item) for name, item in _pairs(value)}
        return pairs
    if option.shape == "lists":
        split = [(name, items.split(",") if isinstance(items, str) else items) for name, items in _pairs(value)]
        if any(items in (None, [], [""]) for _, items in split):
            raise ValueError("expected at least one value for each name")
        pairs = _Pairs({name: tuple(_scalar(option, item, folder) for item in _listed(items)) for name, items in split})
        pairs.spelt = {name: tuple(map(_spelling, _listed(items))) for name, items in split}
        return pairs
    return _scalar(option, value, folder)


def _variables(option: Option, items: list[Any], folder: Path | None) -> _Pairs:
    bare = [item for item in items if isinstance(item, str) and "=" not in item]
    valued = _pairs([item for item in items if item not in bare])
    pairs = _Pairs({name: "" if item is None else _scalar(option, item, folder) for name, item in valued})
    pairs.unvalued = tuple(_checked(values.name, name) for name in bare)
    return pairs


def _spelling(value: Any) -> str:
    return str(value) if isinstance(value, str) else "" if value is None else json.dumps(_literals(value))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _pairs(value: Any) -> list[tuple[str, Any]]:
    pairs: list[tuple[str, Any]] = []
    for item in _listed(value):
        if isinstance(item, dict):
            pairs += item.items()
        elif isinstance(item, str) and "=" in item:
            name, _, inner = item.partition("=")
            pairs.append((name, inner))
        else:
            raise ValueError(f"got {str(item)[:80]!r}, expected NAME=VALUE")
    return [(_checked(values.name, name), inner) for name, inner in pairs]


def _scalar(option: Option, value: Any, folder: Path | None) -> Any:
    if option.parse is values.literal:
        return _literals(value)
    if value is None or isinstance(value, list | dict):
        raise ValueError(f"got {'nothing' if value is None else str(value)[:80]}, expected a single value")
    parsed = _checked(option.parse, json.dumps(value) if isinstance(value, bool) else str(value))
    if option.is_path and "://" not in parsed:
        return str((folder or Path()) / os.path.expanduser(parsed))
    return parsed


def _literals(value: Any) -> Any:
    if isinstance(value, list):
        return [_literals(item) for item in value]
    if isinstance(value, dict):
        return {name: _literals(item) for name, item in value.items()}
    return values.literal(value if isinstance(value, str) else str(value))


def _checked(parser: values.Parser, text: str) -> Any:
    try:
        return parser(text)
    except ValueError as error:
        raise ValueError(f"got {text[:80]!r}, {error}") from None
