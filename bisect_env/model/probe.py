"""The user's script, as the rest of the tool sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Probe:
    script: str
    """Its path in `files`."""
    files: Mapping[str, Path]
    """The script and its data: path in the run's folder, to where it is now."""
    args: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    """If given, this is run in the script's place, with `args` after it."""
    imports: frozenset[str] = frozenset()
    """Top-level names of the third-party modules that it cannot do without."""
    local_modules: frozenset[str] = frozenset()
    is_function: bool = False
    """It defines `probe()`, which is called."""
    parameters: frozenset[str] = frozenset()
    takes_any: bool = False
    """`probe()` has `**kwargs`."""
    can_fail: bool = False
    """It holds an assertion, a raise or an exit, so a silent run says something."""
    sets_env: Mapping[str, str] = field(default_factory=dict)
    oldest_python: str = "3.5"
    """The oldest that parses it."""
