"""Reads the trace of one run. guest/_bisect_env_trace.py has the format. The probe could write to it."""

import base64
import contextlib
import json
import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bisect_env.code.definitions import Definition, Module

_LARGEST_SOURCE = 16 << 20
Place = tuple[str, str]
"""A file below site-packages, and the name of a definition in it."""


@dataclass(eq=False)
class Call:
    file: str
    line: int
    site: str
    """The text of the line that called it, if that is one of the package's."""
    layer: str
    """The Keras, torch or Flax layer whose method it is."""
    arguments: Mapping[str, Any]
    caller: "Call | None"
    """The nearest that was recorded."""
    result: Mapping[str, Any] = field(default_factory=dict)

    @property
    def stack(self) -> list["Call"]:
        """Innermost first."""
        found = [self]
        while caller := found[-1].caller:
            found.append(caller)
        return found


@dataclass
class Trace:
    modules: dict[str, Module] = field(default_factory=dict)
    ran: dict[tuple[str, int], bool] = field(default_factory=dict)
    """Each function, and whether it ran only during imports."""
    events: list[tuple[Call, bool]] = field(default_factory=list)
    """The start of each call and its end, which is marked True. They are those of the busiest process."""

    def function(self, file: str, line: int) -> Definition | None:
        return self.modules[file].functions_by_line.get(line) if file in self.modules else None

    def place(self, file: str, line: int) -> Place | None:
        found = self.function(file, line)
        return (file, found.name) if found else None

    def name(self, call: Call) -> str:
        return (self.place(call.file, call.line) or ("", ""))[1]


def read(content: bytes, known: dict[str, Module]) -> Trace:
    """`known` holds modules by their text, so that one which several runs loaded is parsed once."""
    trace, events = Trace(), defaultdict[int, list[tuple[Call, bool]]](list)
    current: dict[int, Call | None] = {}
    for line in content.splitlines():
        with contextlib.suppress(ValueError, TypeError, RecursionError, zlib.error):
            match json.loads(line):
                case ["source", _, str(file), str(packed)] if not {"", ".", ".."} & set(file.split("/")):
                    text = zlib.decompressobj().decompress(base64.b64decode(packed), _LARGEST_SOURCE).decode()
                    trace.modules[file] = known.setdefault(text, Module(text))
                case ["ran", _, str(file), int(number), bool(importing)]:
                    trace.ran[file, number] = importing and trace.ran.get((file, number), True)
                case [
                    "call",
                    int(process),
                    str(file),
                    int(number),
                    [str(origin), int(at)],
                    str(layer),
                    dict(arguments),
                ]:
                    site = "".join(trace.modules[origin].lines[at - 1 : at]).strip() if origin in trace.modules else ""
                    current[process] = call = Call(file, number, site, layer, arguments, current.get(process))
                    events[process].append((call, False))
                case ["back", int(process), dict(result)] if ended := current.get(process):
                    ended.result, current[process] = result, ended.caller
                    events[process].append((ended, True))
    trace.events = max(events.values(), key=len, default=[])
    return trace
