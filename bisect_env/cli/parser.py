"""Parses the command line into a `Call`. Most flags are generated from the settings' schema."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.settings import layers, schema
from bisect_env.settings.schema import OPTIONS, key_of


@dataclass(frozen=True)
class Call:
    command: str
    module: str
    """The module of this package that carries the command out."""
    subject: str
    """The command's own argument, such as the probe."""
    others: tuple[str, ...]
    """Further ones, where it takes several."""
    words: tuple[str, ...]
    """All that stood between the command and `--`."""
    args: tuple[str, ...]
    """The probe's own arguments, after `--`."""
    flags: layers.Layer
    """The flags that are settings. The fields below are those that are not."""
    matrix: Path | None
    at: tuple[str, ...]
    render_only: bool
    everything: bool
    check_installed: bool
    format: str
    vendor: str | None
    verify: bool


@dataclass(frozen=True)
class _Command:
    module: str
    help: str
    subject: str | None = "PROBE"
    flags: tuple[str, ...] | None = None
    """None: all the settings."""


_SOURCES = ("index_url", "extra_index_url", "find_links", "offline")
_COMMANDS = {
    "run": _Command("search", "find every boundary, name its culprit, and write the results folder"),
    "sweep": _Command("search", "the same, testing every version"),
    "matrix": _Command("matrix", "list what would be tested, and why the rest is excluded; installs nothing"),
    "build": _Command("build", "write the Dockerfile of each --at version, and build its image"),
    "shell": _Command("shell", "open a shell in the environment of the --at version"),
    "pin": _Command("pin", "print constraints that keep clear of the fault", "RESULTS", ("json",)),
    "report": _Command(
        "report",
        "write the evidence bundle for a vendor",
        "RESULTS",
        ("env", "inherit", "backend", "device", "base_image", *_SOURCES, "out", "json"),
    ),
    "merge": _Command("merge", "combine the results of several machines", "RESULTS", ("out", "json")),
    "new": _Command("new", "write a probe to start from", "NAME", ("stack", "axis")),
    "doctor": _Command(
        "doctor",
        "check the engine, the GPU and the indexes",
        None,
        ("base_image", "ray", *_SOURCES, "json"),
    ),
    "cache": _Command("cache", "show the cache or, with `cache prune`, shrink it", None, ("cache_size", "json")),
}
_SUBJECTS = {
    "PROBE": "a script, a test_*.py or a notebook; none with --cmd. Its own arguments go after --",
    "RESULTS": "a folder that `run` or `sweep` wrote",
    "NAME": "the file to write",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message, f"See `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version

        print(f"bisect-env {version('bisect-env')}")
        parser.exit()


def parse(words: Sequence[str]) -> Call:
    split = list(words).index("--") if "--" in words else len(words)
    if words and not words[0].startswith("-") and words[0] not in _COMMANDS:
        is_probe = words[0].endswith((".py", ".ipynb"))
        hint = f"Try `bisect-env run {words[0]}`." if is_probe else did_you_mean(words[0], _COMMANDS)
        raise UsageError(f"unknown command '{words[0]}'", hint)
    top, by_command = _parsers()
    found, unknown = top.parse_known_args(words[:split])
    if unknown and unknown[0].startswith("-"):
        known = [flag for action in by_command[found.command]._actions for flag in action.option_strings]
        raise UsageError(f"unknown flag {unknown[0]}", did_you_mean(unknown[0].partition("=")[0], known))
    if unknown:
        raise UsageError(f"unexpected argument '{unknown[0]}'", "A probe's own arguments go after --.")
    given = vars(found)
    raw = {key_of(name): value for name, value in given.items() if name in OPTIONS}
    return Call(
        command=found.command,
        module=_COMMANDS[found.command].module,
        subject=given.get("subject") or "",
        others=tuple(given.get("others", ())),
        words=tuple(words[1:split]),
        args=tuple(words[split + 1 :]),
        flags=layers.parse(raw, lambda key: f"--{key}"),
        matrix=given.get("matrix"),
        at=tuple(given.get("at", ())),
        render_only=given.get("render_only", False),
        everything=given.get("all", False),
        check_installed=given.get("check_installed", False),
        format=given.get("format", "constraints"),
        vendor=given.get("vendor"),
        verify=given.get("verify", False),
    )


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    description = "Find the version of an ML framework or GPU library that changed your numbers."
    top = _Parser("bisect-env", description=description, epilog="Try: bisect-env run probes/masked_gru.py")
    top.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)
    by_command = {}
    for name, command in _COMMANDS.items():
        takes_probe = command.subject == "PROBE"
        usage = " ".join(filter(None, ["bisect-env", name, command.subject, "[FLAGS]", "[-- ARGS]" * takes_probe]))
        parser = by_command[name] = commands.add_parser(
            name, help=command.help, description=command.help, usage=usage, allow_abbrev=False
        )
        if command.subject:
            count = "?" if takes_probe else None
            parser.add_argument("subject", nargs=count, metavar=command.subject, help=_SUBJECTS[command.subject])
        if name not in ("cache", "pin", "merge"):
            parser.add_argument("--matrix", type=Path, metavar="FILE", help="settings and stacks, in YAML")
        _add_settings(parser, name, command)
    _add_own_flags(by_command)
    return top, by_command


def _add_own_flags(by_command: Mapping[str, _Parser]) -> None:
    """Those that belong to one command, and are no settings."""
    for name in ("build", "shell"):
        by_command[name].add_argument(
            "--at", action="append", metavar="VALUE", required=True, help="a value of the axis"
        )
    by_command["build"].add_argument("--render-only", action="store_true", help="only write; needs no engine")
    by_command["pin"].add_argument(
        "--check", action="store_true", dest="check_installed", help="exit 4 if this environment is affected"
    )
    by_command["pin"].add_argument(
        "--format", default="constraints", metavar="constraints|pyproject|conda|renovate", help="what to print"
    )
    by_command["report"].add_argument("--vendor", metavar="NAME", help="whose form to fill (default: the culprit's)")
    by_command["report"].add_argument("--verify", action="store_true", help="rebuild both sides and run repro.py")
    by_command["merge"].add_argument("others", nargs="+", metavar="RESULTS", help="those of other machines")
    by_command["cache"].add_argument("subject", nargs="?", default="show", choices=["show", "prune"])
    by_command["cache"].add_argument("--all", action="store_true", help="prune the stored runs and locks too")


def _add_settings(parser: _Parser, name: str, command: _Command) -> None:
    groups: dict[str, Any] = {}
    for attribute, option in OPTIONS.items():
        if command.flags is not None and attribute not in command.flags:
            continue
        if option.group not in groups:
            groups[option.group] = parser.add_argument_group(option.group)
        how: dict[str, Any] = {"action": "store" if option.shape == "one" else "append", "metavar": option.metavar}
        if option.shape == "switch":
            how = {"action": "store_const", "const": True}
        hidden = option.group == schema.PLANNING and name not in ("matrix", "build")
        text = argparse.SUPPRESS if hidden else option.help
        groups[option.group].add_argument(f"--{key_of(attribute)}", dest=attribute, help=text, **how)
