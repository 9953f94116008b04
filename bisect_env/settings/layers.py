"""Checks the settings of one source against the schema, and merges sources by strength."""

import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.model.axis import AxisKind, kind_named
from bisect_env.settings import values
from bisect_env.settings.schema import ATTRIBUTES, OPTIONS, Option, Settings

Layer = Mapping[str, Any]
"""Parsed values by attribute of `Settings`; only those that the source gave."""


class _Pairs(dict[str, Any]):
    """The values of a NAME=VALUE setting, with what parsing them loses."""

    spelt: Mapping[str, Any] = {}
    """As they were written: 1e-3 is not 0.001 to a command."""
    without_value: tuple[str, ...] = ()
    """Variables that were only named."""


def parse(
    raw: Mapping[str, Any], place: Callable[[str], str], folder: Path | None = None, other_keys: Iterable[str] = ()
) -> Layer:
    """`place` says where a key was written. `other_keys` are valid there too, and only serve as suggestions."""
    layer = {}
    for key, value in raw.items():
        attribute = ATTRIBUTES.get(key.replace("_", "-"))
        if attribute is None:
            raise UsageError(f"{place(key)}: unknown key '{key}'", did_you_mean(key, [*ATTRIBUTES, *other_keys]))
        if attribute in layer:  # as max-builds and max_builds
            raise UsageError(f"{place(key)}: the key '{key}' is given twice")
        if value is not None:
            try:
                layer[attribute] = _parse_setting(OPTIONS[attribute], value, folder)
            except ValueError as error:
                raise UsageError(f"{place(key)}: {error}") from None
    return layer


def merge(*weakest_first: Layer) -> Settings:
    """A layer that changes the first axis also drops the weaker layers' labels, which were values of the old one."""
    merged: dict[str, Any] = {}
    for layer in weakest_first:
        if "axis" in layer and "axis" in merged and _names(layer["axis"])[:1] != _names(merged["axis"])[:1]:
            merged = {name: value for name, value in merged.items() if name not in ("good", "bad", "skip")}
        for name, value in layer.items():
            merged[name] = _combined(name, merged[name], value) if name in merged else value
    return Settings(**merged)


def as_spelt(layer: Layer) -> Layer:
    """With parameters and variants as the text that was written."""
    return {name: (value.spelt or value) if isinstance(value, _Pairs) else value for name, value in layer.items()}


def secrets(*weakest_first: Layer) -> tuple[str, ...]:
    """The variables that were named without a value."""
    names: set[str] = set()
    for env in (layer.get("env", {}) for layer in weakest_first):
        names = (names - env.keys()) | set(getattr(env, "without_value", ()))
    return tuple(sorted(names))


@functools.lru_cache(maxsize=4096)
def package_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def axis_names(settings: Settings) -> list[str]:
    return _names(settings.axis)


def axis_kinds(settings: Settings) -> set[AxisKind]:
    return set(map(kind_named, axis_names(settings)))


def _names(axes: Sequence[str]) -> list[str]:
    return [canonicalize_name(re.split(r"[^\w.:-]", axis)[0]) for axis in axes]


def _combined(name: str, weaker: Any, stronger: Any) -> Any:
    """Lists and tables add up. A single value is replaced, and so are the axes."""
    option = OPTIONS[name]
    if option.shape in ("pairs", "lists"):
        return {**weaker, **stronger}
    if option.shape != "many" or name == "axis":
        return stronger
    if option.parse is values.tolerance:  # the last that fits an output holds, so a repeat counts
        return (*weaker, *stronger)
    if name == "with_":
        replaced = set(map(package_name, stronger))
        weaker = [requirement for requirement in weaker if package_name(requirement) not in replaced]
    return tuple(dict.fromkeys([*weaker, *stronger]))


def _parse_setting(option: Option, value: Any, folder: Path | None) -> Any:
    """`value` is text from the command line, or whatever a file has. Raises ValueError."""
    if option is OPTIONS["env"]:
        return _variables(option, _as_list(value))
    if option.shape == "pairs":
        return _parameters(value)
    if option.shape == "lists":
        return _variants(value)
    if option.shape == "many":
        items = _tolerances(value) if option.parse is values.tolerance else _as_list(value)
        return tuple(_scalar(option, item, folder) for item in items)
    return _scalar(option, value, folder)


def _variables(option: Option, items: list[Any]) -> _Pairs:
    bare = [item for item in items if isinstance(item, str) and "=" not in item]
    valued = _pairs([item for item in items if item not in bare])
    pairs = _Pairs({name: "" if item is None else _scalar(option, item, None) for name, item in valued.items()})
    pairs.without_value = tuple(_checked(values.name, name) for name in bare)
    return pairs


def _parameters(value: Any) -> _Pairs:
    written = _pairs(value)
    pairs = _Pairs({name: _literals(item) for name, item in written.items()})
    pairs.spelt = {name: _spelling(item) for name, item in written.items()}
    return pairs


def _variants(value: Any) -> _Pairs:
    written = {}
    for name, items in _pairs(value).items():
        if items in (None, "", [], [""]):
            raise ValueError("expected at least one value for each name")
        written[name] = _split(items) if isinstance(items, str) else _as_list(items)
    pairs = _Pairs({name: tuple(map(_literals, items)) for name, items in written.items()})
    pairs.spelt = {name: tuple(map(_spelling, items)) for name, items in written.items()}
    return pairs


def _split(text: str) -> list[str]:
    """Splits at each comma outside brackets, so that `[1, 2], 3` is two values."""
    items: list[str] = []
    depth = 0
    for part in text.split(","):
        items.append(f"{items.pop()},{part}" if depth > 0 else part)
        depth += sum(map(part.count, "([{")) - sum(map(part.count, ")]}"))
    return [item.strip() for item in items]


def _tolerances(value: Any) -> list[Any]:
    """A file may give OUTPUT=X as a table."""
    found = []
    for item in _as_list(value):
        found += [f"{name}={amount}" for name, amount in item.items()] if isinstance(item, dict) else [item]
    return found


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _pairs(value: Any) -> dict[str, Any]:
    """Reads pairs from a table, from NAME=VALUE texts, or from a list of either."""
    pairs: list[tuple[str, Any]] = []
    for item in _as_list(value):
        if isinstance(item, dict):
            pairs += item.items()
        elif isinstance(item, str) and "=" in item:
            name, _, inner = item.partition("=")
            pairs.append((name, inner))
        else:
            raise ValueError(f"got {str(item)[:80]!r}, expected NAME=VALUE")
    return {_checked(values.name, name): inner for name, inner in pairs}


def _scalar(option: Option, value: Any, folder: Path | None) -> Any:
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


def _spelling(value: Any) -> str:
    if value is None:
        return ""
    return str(value) if isinstance(value, str) else json.dumps(_literals(value))


def _checked(parser: values.Parser, text: str) -> Any:
    try:
        return parser(text)
    except ValueError as error:
        raise ValueError(f"got {text[:80]!r}, {error}") from None
