"""Decides what of the user's goes into a bundle: what is known to be fit for the public, and what --include names.

Fit are the probe's script or command, the locks, the measurements, the variables that the matrix file knows, and a
value that is a short number or that the script spells out.
"""

import fnmatch
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.host.textfile import skim
from bisect_env.model.finding import Difference, Finding
from bisect_env.model.record import Case, Launch
from bisect_env.probe.fields import as_text
from bisect_env.report.privacy import user_files
from bisect_env.secrets import known, scanner
from bisect_env.secrets.known import REDACTED
from bisect_env.settings.catalog import Catalog
from bisect_env.trials import saved

ARGS, LOGS, OUTPUTS, WHEELS = "args", "logs", "outputs", "wheels"
GAP = "\0"
_FLAG = re.compile(r"--[a-z][a-z_.-]{0,30}\d{0,2}(?:=|$)|-[A-Za-z]{1,4}$|--$")
_CHUNK = re.compile(r"""[^\s,;:="'`(){}\[\]]{6,}""")
_WORD = re.compile(r"[^\W\d_]{4,}")
_LARGEST_READ, _MOST_READ = 1 << 20, 16 << 20


class WithGaps(str):
    """Each pair of GAP in it encloses the variable from which repro.py takes a part that was left out."""


class Disclosure:
    def __init__(self, results: Path, finding: Finding, case: Case, catalog: Catalog, include: Sequence[str]) -> None:
        self._results, self._finding, self._probe, self._include = results, finding, case.probe, include
        self._switches = {*catalog.variables, *(axis.removeprefix("env:") for axis in finding.axes)}
        self._switches |= {each.axis.removeprefix("env:") for each in finding.versions}
        self._measured = [each.difference.output for each in case.exhibits if each.difference]
        held = [name for name in case.probe.files if name not in {*case.probe.shared, *case.withheld}]
        self._script = case.probe.script or _script_of(case.probe.command, held)
        included = {self._script, *(name for each in include for name in self._files_named(each, held))}
        self.left_out = [name for name in held if name not in included]
        """The probe's files that the results hold and the bundle does not."""
        self.values: dict[str, str] = {}
        """Those that `launch` has left out, by the variable in which repro.py expects each."""
        self.to_include: dict[str, None] = {}
        """What --include must name to let them in."""

    def has(self, part: str) -> bool:
        return part in self._include

    def launch(self, launch: Launch) -> Launch:
        """Returns it as the bundle may show it."""
        env = {name: self._variable(name, value) for name, value in launch.env.items()}
        params = {name: self._param(name, value, f"PARAM_{name}") for name, value in launch.params.items()}
        args = tuple(self._argument(word, f"ARG_{at}") for at, word in enumerate(launch.args, 1))
        command = tuple(self._in_a_command(word, at, launch.params) for at, word in enumerate(launch.command))
        return replace(launch, env=env, params=params, args=args, command=command)

    def switch(self, text: str) -> str:
        """Returns a NAME=VALUE that was tried in vain, less a value that is not fit."""
        name, _, value = text.partition("=")
        is_own = text in self._finding.settings.get("try", ()) and name not in self._switches
        return f"{name}={REDACTED}" if is_own and not self._is_fit(value) else text

    def label(self, difference: Difference) -> Difference:
        """Drops the words that were printed before a number, if they may come from what was left out."""
        return replace(difference, name="") if difference.line and self.is_private(difference.name) else difference

    def is_private(self, label: str) -> bool:
        return not self.has(LOGS) and not self._private_words.isdisjoint(_WORD.findall(label))

    def quote(self, text: str) -> str:
        """For a message of the probe's that is part of the measurement. It loses names and ids from the user's data."""
        chunks = () if self.has(LOGS) else self._private_chunks
        return _CHUNK.sub(lambda found: REDACTED if found[0].rstrip(".") in chunks else found[0], text)

    def traceback(self, text: str) -> str:
        """Keeps the frames of packages and of the script, since a frame quotes a line of its file."""
        frames = re.findall(r'(?m)^  File "(.*?)"(.*\n(?:    .*\n)*)', text)
        fit = ("<site-packages>/", "<stdlib>/")
        own = {f"<work>/{name}" for name in self._probe.files}.difference(f"<work>/{name}" for name in self.left_out)
        return "".join(f'  File "{path}"{rest}' for path, rest in frames if path.startswith(fit) or path in own)

    def scanned(self, text: str, file_name: str) -> str:
        """The last step for all text that goes out."""
        withheld = (each for each in self.values.values() if len(each) >= 8 and not scanner.is_a_word(each))
        found = {spelt for each in (*scanner.secrets(text, file_name), *withheld) for spelt in known.spellings(each)}
        for secret in sorted(found, key=len, reverse=True):
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", REDACTED, text)
        return text

    def scanned_file(self, content: bytes, name: str) -> bytes:
        is_text = b"\0" not in content[:_LARGEST_READ]
        return user_files.edited(content, lambda text: self.scanned(text, name)) if is_text else content

    def _files_named(self, text: str, held: Sequence[str]) -> list[str]:
        settings = self._finding.settings
        values = [f"{kind}:{name}" for kind in ("env", "param") for name in settings.get(kind, ())]
        if text in (ARGS, LOGS, OUTPUTS, WHEELS, *values):
            return []
        path = str(PurePosixPath(text))
        found = [name for name in held if path in (".", name) or name.startswith(f"{path}/")]
        if found := found or fnmatch.filter(held, path):
            return found
        if any(f"{name}/".startswith(f"{path}/") for name in self._probe.files):
            raise UsageError(f"--include: the results do not hold {text}, which is too big or is a login file")
        choices = [*held, *values, ARGS, LOGS, OUTPUTS, WHEELS]
        raise UsageError(f"--include: the probe used nothing called {text}", did_you_mean(text, choices))

    @cached_property
    def _source(self) -> str:
        """What is published anyway: the script, the command, and the names of the outputs that differ."""
        script = skim(saved.existing(self._results, f"probe/{self._script}")) if self._script else ""
        return "\n".join([script, *self._probe.command, *self._measured])

    def _is_fit(self, value: str) -> bool:
        if REDACTED in value:
            return False
        path = value.partition("::")[0].rstrip("/")
        is_a_file = any(f"{name}/".startswith(f"{path}/") for name in self._probe.files)
        return (
            known.is_trivial(value) or is_a_file or bool(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", self._source))
        )

    def _withholds(self, value: str, variable: str, option: str) -> bool:
        """A secret is withheld whatever --include says, since the results do not have it."""
        if self._is_fit(value) or (self.has(option) and REDACTED not in value):
            return False
        self.values[variable] = value
        self.to_include |= {} if REDACTED in value else {option: None}
        return True

    def _variable(self, name: str, value: str) -> str:
        is_known = name in self._switches or name not in self._finding.settings.get("env", ())
        return REDACTED if not is_known and self._withholds(value, name, f"env:{name}") else value

    def _param(self, name: str, value: Any, variable: str) -> Any:
        if isinstance(value, Mapping):
            parts = enumerate(value.items(), 1)
            return {key: self._param(name, item, f"{variable}_{at}") for at, (key, item) in parts}
        if isinstance(value, list | tuple):
            return [self._param(name, item, f"{variable}_{at}") for at, item in enumerate(value, 1)]
        is_own = isinstance(value, str) and name not in self._finding.settings.get("variants", ())
        variable = re.sub(r"\W", "_", variable).upper()
        return _gap("", variable) if is_own and self._withholds(value, variable, f"param:{name}") else value

    def _argument(self, word: str, variable: str) -> str:
        flag = found[0] if (found := _FLAG.match(word)) else ""
        is_a_variant = any(word[len(flag) :] in each for each in self._finding.settings.get("variants", {}).values())
        return word if is_a_variant or not self._withholds(word[len(flag) :], variable, ARGS) else _gap(flag, variable)

    def _in_a_command(self, word: str, position: int, params: Mapping[str, Any]) -> str:
        """A command is published as it was typed, less its secrets and the values that were filled in."""
        for name, value in ((name, as_text(value)) for name, value in params.items()):
            if value and isinstance(public := self._param(name, value, f"PARAM_{name}"), str) and public != value:
                spelt = "|".join(map(re.escape, {value, shlex.quote(value).strip("'")}))
                word = re.sub(rf"(?<![\w{GAP}])(?:{spelt})(?![\w{GAP}])", public, word)
        first, *others = word.split(REDACTED)
        for at, rest in enumerate(others, 1):
            self.values[variable := f"SECRET_{position}_{at}"] = REDACTED
            first = _gap(first, variable) + rest
        return WithGaps(first) if GAP in first else first

    @cached_property
    def _private_text(self) -> str:
        """The values that were left out, and as much of the data that was as can be searched quickly."""
        texts, room = list(self.values.values()), _MOST_READ
        for name in self.left_out:
            if not name.endswith(".py") and room > 0:
                with saved.existing(self._results, f"probe/{name}").open("rb") as stream:
                    room -= len(start := stream.read(_LARGEST_READ))
                texts += [] if b"\0" in start else [start.decode(errors="replace")]
        return "\n".join(texts)

    @cached_property
    def _private_words(self) -> set[str]:
        return set(_WORD.findall(self._private_text)).difference(_WORD.findall(self._source))

    @cached_property
    def _private_chunks(self) -> set[str]:
        """A number may well be the measurement, and a plain word any message's."""
        chunks = {each.rstrip(".") for each in _CHUNK.findall(self._private_text)}
        return {
            each
            for each in chunks
            if (_WORD.search(each) and not re.fullmatch(r"[A-Z]?[a-z]+", each)) or scanner.is_random(each)
        }.difference(_CHUNK.findall(self._source))


def _gap(before: str, variable: str) -> WithGaps:
    return WithGaps(f"{before}{GAP}{variable}{GAP}")


def _script_of(command: Iterable[str], files: Sequence[str]) -> str:
    """The first script that a command names."""
    words = (str(PurePosixPath(each)) for word in command for each in re.findall(r"[^\s'\":;]+", word))
    return next((word for word in words if word in files and word.endswith((".py", ".sh"))), "")
