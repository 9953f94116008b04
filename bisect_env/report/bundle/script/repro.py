"""Writes repro.py: the probe, and the least that makes it fail on the bad side alone. It runs on Python 3.5."""

import functools
import io
import json
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
import numpy as np

from bisect_env.model.record import Launch
from bisect_env.probe.command import runs_pytest
from bisect_env.report.bundle.dossier import Dossier
from bisect_env.report.bundle.script import choice, code, seeding, words
from bisect_env.report.bundle.script.check import Check
from bisect_env.report.bundle.script.code import literal
from bisect_env.report.privacy.scrubbing import REDACTED
from bisect_env.settings.catalog import Catalog

REPRODUCED = "Reproduced: "
_READ_AT_START = re.compile(r"PYTHON\w+|LD_\w+|MALLOC_\w+|GLIBC_\w+|LC_\w+|LANG")
_HASHES = re.compile(r"\b(?:set|frozenset|hash)\(")
_HIDDEN_GPUS = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}
_MOST_INLINE_VALUES = 64


@dataclass(frozen=True)
class Repro:
    text: str
    check: Check
    files: Mapping[str, bytes]
    """What it reads beside the probe's data, by path in the bundle."""
    inline: bool
    """It holds the probe's source."""
    attempts: int
    sign: str
    """What it prints when it fails for the right reason."""
    status: int | None = None
    """How it then exits, where it has no sign to print."""


def own_variables(dossier: Dossier, leg: int) -> dict[str, dict[str, str]]:
    """By side, those in which the two differ. They are the environment's to set, not repro.py's."""
    given = {half.name: half.side.launches[leg].env for half in dossier.halves}
    return {
        side: {name: value for name, value in env.items() if any(other.get(name) != value for other in given.values())}
        for side, env in given.items()
    }


def secret_variables(dossier: Dossier) -> list[str]:
    taken = (name for each in dossier.bad.side.launches for name, value in each.env.items() if REDACTED in value)
    return sorted({*dossier.case.probe.secrets, *taken})


def write(dossier: Dossier, title: str, catalog: Catalog) -> Repro:
    probe, check = dossier.case.probe, choice.choose(dossier)
    source, seeds = dossier.source, seeding.choose(dossier, catalog)
    inline = source.can_move and not probe.command
    writer = _Writer(dossier, check, seeds, inline)
    if inline and source.clashes_with(writer.tail):
        writer = _Writer(dossier, check, seeds, inline=False)
    return writer.repro(title)


class _Writer:
    def __init__(self, dossier: Dossier, check: Check, seeds: seeding.Seeds, inline: bool) -> None:
        self._dossier, self._check, self._source, self._inline = dossier, check, dossier.source, inline
        self._probe = dossier.case.probe
        self._files: dict[str, bytes] = {}
        self._attempts = choice.attempts(dossier)
        self._seeds = seeds
        legs = {check.leg, check.twin} if check.against == "twin" else {check.leg}
        self._variables = {leg: self._env(leg) for leg in legs}
        self._shared = dict(set.intersection(*(set(env.items()) for env in self._variables.values())))
        parts = _template().make_module(self._values())
        self.head, self.tail = (str(getattr(parts, name)()) for name in ("head", "tail"))

    def _values(self) -> dict[str, Any]:
        check, probe = self._check, self._probe
        own = set(probe.files) - set(self._dossier.absent) - ({probe.script} if self._inline else set())
        return {
            "check": check,
            "probe": probe,
            "direct": self._is_direct(),
            "inline": self._inline,
            "attempts": self._attempts,
            "has_data": bool(own or self._dossier.to_supply),
            "has_big_data": bool(self._dossier.to_supply),
            "env": dict(sorted(self._shared.items())),
            "seeds": self._seeds,
            "script_folder": str(PurePosixPath(probe.script).parent),
            "module": PurePosixPath(probe.script).stem,
            "launch": self._launch(check.leg),
            "calls": {"leg": self._call(check.leg), "twin": self._call(check.twin) if check.against == "twin" else ""},
            "keywords": {name: code.keywords(self._arguments(name, check.leg)) for name in ("probe", "reference")},
            "labels": [each.leg.label for each in self._dossier.bad.runs],
            "expected": self._expected(),
            "timeout": self._dossier.bad.runs[check.leg].run.timeout,
            "must_succeed": not any(each.run.exit_code for half in self._dossier.halves for each in half.runs),
            "good_is_clean": self._good_is_clean,
            "is_simple_name": check.name.isidentifier() and not self._is_missing_somewhere(),
            "WORD": words.WORD,
            "REPRODUCED": REPRODUCED,
        }

    def repro(self, title: str) -> Repro:
        check, probe, head, tail = self._check, self._probe, self.head, self.tail
        top, body = self._source.parts(without_main=probe.is_function) if self._inline else ("", "")
        comment = "\n".join(f"# {line}" for line in textwrap.wrap(re.sub(r"[^ -~]", "?", title), 110))
        opening = "\n".join(filter(None, [comment, top]))
        pieces = [opening + "\n\n" + code.tidy(code.imports(head + tail) + head), body, code.tidy(tail)]
        text = "\n\n\n".join(filter(None, (each.strip("\n") for each in pieces))) + "\n"
        found = Repro(text, check, {**self._files, **self._seeds.files}, self._inline, self._attempts, REPRODUCED)
        if self._is_direct() and check.against == "ending":
            return replace(found, sign=check.sign, status=self._dossier.bad.runs[check.leg].run.exit_code)
        return found

    def _is_direct(self) -> bool:
        """It takes no second process."""
        check = self._check
        if self._probe.command or self._attempts > 1 or self._seeds.files or self._probe.import_paths:
            return False
        if any(map(_READ_AT_START.fullmatch, self._shared)) or not (self._inline or self._probe.is_function):
            return False
        # Only a new process can be given the search's PYTHONHASHSEED, on which the order of a set depends.
        if check.against == "expected" and (check.reader != "whole" or _HASHES.search(self._source.text)):
            return False
        if check.against == "ending":
            return (
                self._good_is_clean and check.source == "status" and self._dossier.exhibit.symptom in ("error", "exit")
            )
        return check.source == "output" and check.against in ("reference", "expected", "limit") and not check.is_cost

    @property
    def _good_is_clean(self) -> bool:
        good = self._dossier.good
        return good is None or all(runs[self._check.leg].run.exit_code == 0 for runs in good.samples)

    def _is_missing_somewhere(self) -> bool:
        return any(seen.output(self._check.name) is None for half in self._dossier.halves for seen in half.runs)

    def _launch(self, leg: int) -> Launch:
        return self._dossier.bad.side.launches[leg]

    def _env(self, leg: int) -> dict[str, str]:
        dossier = self._dossier
        left_out = {*own_variables(dossier, leg)["bad"], *secret_variables(dossier)}
        could_see_one = dossier.finding.device.kind != "cpu" or dossier.bad.lock.frameworks
        hidden = _HIDDEN_GPUS if could_see_one and dossier.bad.runs[leg].leg.device == "cpu" else {}
        return hidden | {name: value for name, value in self._launch(leg).env.items() if name not in left_out}

    def _arguments(self, function: str, leg: int) -> dict[str, Any]:
        launch, named = self._launch(leg), self._probe.parameters if function == "probe" else ()
        return self._source.arguments(function, launch.offered, launch.params, named)

    def _call(self, leg: int) -> str:
        """Of repro.py's `run`."""
        launch = self._launch(leg)
        given = self._arguments("probe", leg) if self._probe.is_function else [*launch.command, *launch.args]
        if self._check.source == "tests" and runs_pytest(launch.command):
            given = [*given, "-rfEp", "--maxfail=0"]  # whatever the command says, every failure is listed
        own = {name: value for name, value in self._variables[leg].items() if name not in self._shared}
        return f"run({literal(given)}{f', {literal(own)}' if own else ''})"

    def _expected(self) -> str:
        """An expression for the good side's result."""
        value = self._check.expected
        if not isinstance(value, np.ndarray):
            return literal(value)
        if value.dtype.kind == "c":
            value = np.stack([value.real, value.imag], axis=-1)
        value = value.astype(float) if value.dtype.kind == "f" and value.itemsize > 8 else value
        if value.size <= _MOST_INLINE_VALUES:
            return literal(value.tolist())
        if all("numpy" in half.versions for half in self._dossier.halves):
            np.save(stream := io.BytesIO(), value)
            self._files["expected.npy"] = stream.getvalue()
            return 'numpy.load(os.path.join(HERE, "expected.npy")).tolist()'
        self._files["expected.json"] = json.dumps(value.tolist()).encode()
        return 'json.load(open(os.path.join(HERE, "expected.json")))'


@functools.cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["py"] = literal
    return templates.get_template("repro.py.j2")
