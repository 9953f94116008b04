"""Gives a command its share of the settings as options. They are declared once, in the settings' schema."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, TypeVar

import typer

from bisect_env.settings import layers, schema
from bisect_env.settings.schema import OPTIONS, key_of

T = TypeVar("T")
MOST_USED = ("axis", "good", "bad", "with_", "device", "quick", "out")
"""They come first in the help, whatever their group."""
NO_VALUE = " "
"""As a switch's metavar, where the help would show a type."""
_TYPES: Mapping[schema.Shape, Any] = {"one": str | None, "switch": bool}


def settings(names: Collection[str], hidden: Collection[str] = ()) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Adds an option for each of these settings. The function gets those that were given, checked, as `flags`."""

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        @functools.wraps(function)
        def command(**given: Any) -> T:
            raw = {key_of(name): given.pop(name) for name in names}
            flags = layers.parse(
                {key: value for key, value in raw.items() if value not in (None, False, [])}, "--{}".format
            )
            return function(flags=flags, **given)

        own = [each for name, each in inspect.signature(function).parameters.items() if name != "flags"]
        in_order = sorted((name for name in OPTIONS if name in names), key=lambda name: name not in MOST_USED)
        parameters = [
            *own,
            *(_option(name, in_panels=len(names) > len(MOST_USED) * 2, is_hidden=name in hidden) for name in in_order),
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


def _option(name: str, *, in_panels: bool, is_hidden: bool) -> inspect.Parameter:
    """Typer only collects the text. The schema parses it, as it does for a file."""
    option = OPTIONS[name]
    panel = "Most used" if name in MOST_USED else option.group.capitalize()
    declared = typer.Option(
        f"--{key_of(name)}",
        metavar=option.metavar or NO_VALUE,
        hidden=is_hidden,
        help=option.help.replace("[", r"\["),
        show_default=False,
        rich_help_panel=panel if in_panels else None,
    )
    annotation = Annotated[_TYPES.get(option.shape, list[str] | None), declared]  # type: ignore[valid-type]
    default = False if option.shape == "switch" else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
