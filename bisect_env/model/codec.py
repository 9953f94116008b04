"""The model as JSON, and digests of it for cache keys."""

import dataclasses
import functools
import hashlib
import json
from typing import Any, TypeVar

T = TypeVar("T")


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return sorted(value) if isinstance(value, set | frozenset) else str(value)


def dumps(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, default=_plain, indent=indent)


def loads(kind: type[T], text: str | bytes) -> T:
    """Raises ValueError unless `text` is JSON of the right shape."""
    value: T = _adapter(kind).validate_python(json.loads(text))  # type: ignore[arg-type]
    return value


@functools.cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _without_defaults(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if _is_set(value, field)}
    return _plain(value)


def _is_set(owner: Any, field: "dataclasses.Field[Any]") -> bool:
    default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    return bool(getattr(owner, field.name) != default)


def digest(*parts: Any) -> str:
    """A key for `parts`. Fields at their default do not count, so adding a field keeps stored keys valid."""
    return hashlib.sha256(json.dumps(parts, default=_without_defaults, sort_keys=True).encode()).hexdigest()[:32]
