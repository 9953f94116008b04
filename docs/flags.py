"""Writes flags.md from the commands' own options. Run it after changing one: python docs/flags.py"""

from collections import defaultdict
from pathlib import Path

import typer

from bisect_env.cli.commands import app
from bisect_env.settings.schema import ATTRIBUTES, OPTIONS, Settings

PAGE = Path(__file__).with_suffix(".md")
_TOP = """# Flags

<!-- Written by flags.py. -->

All but the last group are also keys in a [matrix file](matrix.md) or a script's header, and keywords in Python.
"""


def page() -> str:
    groups, owners = defaultdict(list), defaultdict(list)
    for key, name in ATTRIBUTES.items():
        option, default = OPTIONS[name], getattr(Settings(), name)
        shown = f" (default: {default})" if default and "default" not in option.help else ""
        groups[option.group.capitalize()].append(_line(f"--{key} {option.metavar}", option.help + shown))
    for name, command in typer.main.get_command(app).commands.items():
        for each in command.params:
            if each.opts[0].startswith("--") and each.opts[0][2:] not in ATTRIBUTES:
                owners[f"{each.opts[0]} {each.metavar}", each.help].append(name)
    groups["Of some commands"] = [_line(flag, f"{text} ({', '.join(names)})") for (flag, text), names in owners.items()]
    return _TOP + "".join(f"\n## {title}\n\n{''.join(lines)}" for title, lines in groups.items())


def _line(flag: str, text: str) -> str:
    return f"- `{flag.strip()}`: {text}\n"


if __name__ == "__main__":
    PAGE.write_text(page())
