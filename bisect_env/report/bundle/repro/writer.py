"""Puts repro.py together: a generated head, the probe's source where it can be inlined, and a generated tail."""

import functools
import glob
import io
import json
import keyword
import math
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
import numpy as np

from bisect_env.compare.text import BREAK
from bisect_env.host import gpus
from bisect_env.probe.command import runs_pytest
from bisect_env.report.bundle.disclosure import GAP, WithGaps
from bisect_env.report.bundle.fault import SavedFault
from bisect_env.report.bundle.probe_code import ProbeCode
from bisect_env.report.bundle.repro import choice, seeding, statements, words
from bisect_env.report.bundle.repro.check import Check
from bisect_env.report.saved_run import VERSION
from bisect_env.settings.catalog import Catalog
from bisect_env.trials.output_writer import LONGEST_WORDS

_REPRODUCED = "Reproduced: "
_MODULES = "csv glob hashlib importlib json math os random re resource shutil statistics subprocess sys tempfile time"
_READ_AT_START = re.compile(r"PYTHON\w+|LD_\w+|MALLOC_\w+|GLIBC_\w+|LC_\w+|LANG")
"""Variables that a running Python cannot set for itself."""
_USES_HASHES = re.compile(r"\b(?:set|frozenset|hash)\(")
_MOST_INLINE_VALUES = 64


@dataclass(frozen=True)
class Repro:
    text: str
    check: Check
    attempts: int
    data: tuple[str, ...]
    """The probe's files that it needs in data/, also those that the bundle leaves out."""
    files: Mapping[str, bytes]
    """What else it reads, by path in the bundle."""
    failure_text: str
    """What it prints when it fails for the recorded reason."""
    failure_status: int | None
    """How it then exits, where the probe's own ending is the failure."""

    def has_reproduced(self, status: int, output: str) -> bool:
        return status != 0 and self.failure_text in output and self.failure_status in (None, status)


def generate(fault: SavedFault, title: str, catalog: Catalog) -> Repro:
    check, seeds = choice.choose(fault), seeding.choose(fault, catalog)
    edited, name = _edited(fault, check), f"data/{fault.case.probe.script}"
    source = ProbeCode(edited[name]) if name in edited else fault.source
    script = _Layout(fault, check, seeds, inline=source.can_be_inlined and not fault.case.probe.command)
    if script.inline and source.clashes_with(script.tail):
        script = _Layout(fault, check, seeds, inline=False)
    return script.finished(title, source, {at: text for at, text in edited.items() if at != name or not script.inline})


def _edited(fault: SavedFault, check: Check) -> dict[str, bytes]:
    """The file of the probe in which a statement prints in full, by its path in the bundle."""
    if check.statement is None:
        return {}
    top, body = ProbeCode(check.statement.edited.encode()).split(without_main=False)
    helpers = _templates().get_template("plain.py.j2").render(check=check, kinds=_kinds(fault, check), with_parts=True)
    return {f"data/{check.statement.file}": f"{top}\n{_spaced(helpers)}\n\n{body}\n".encode()}


def _kinds(fault: SavedFault, check: Check) -> set[str]:
    """The libraries and the kinds of array that repro.py may have to take apart."""
    runs = [run for side in fault.sides for run in side.runs]
    arrays = [each for run in runs for each in run.outputs()]
    said = [each for run in runs if check.statement for each in check.statement.records(run)]
    arrays += [each for record in said for each in record.arrays]
    kinds = {name for side in fault.sides for name in side.versions} - {"mask", "dates"}
    spelt = "".join(each.spelling or "" for each in said)
    if f"{BREAK}mask " in spelt or any(each.name.rpartition(".")[2] == "mask" for each in arrays):
        kinds.add("mask")
    return kinds | {"dates" for each in arrays if each.dtype.startswith(("datetime", "timedelta"))}


class _Layout:
    """`inline`: repro.py holds the probe's source. `direct`: it runs the probe in its own process."""

    def __init__(self, fault: SavedFault, check: Check, seeds: seeding.Seeds, inline: bool) -> None:
        self.inline = inline
        self._fault, self._check, self._seeds, self._probe = fault, check, seeds, fault.case.probe
        self._attempts = choice.attempts(fault)
        left_out = {*fault.omitted_files, *([self._probe.script] if inline else [])}
        self._data = tuple(name for name in self._probe.files if name not in left_out)
        self._expected, self._expected_files = _expected(check.expected, fault)
        other = self._variables(check.other_mode if check.against == "other mode" else check.mode)
        self._common_variables = dict(sorted(self._variables(check.mode).items() & other.items()))
        good_samples = fault.good.samples if fault.good else []
        self._good_is_clean = all(sample[check.mode].record.exit_code == 0 for sample in good_samples)
        self._direct = self._can_be_direct()
        self.head, self.tail = (self._render(name) for name in ("head", "tail"))

    def finished(self, title: str, source: ProbeCode, edited: Mapping[str, bytes]) -> Repro:
        fault, check = self._fault, self._check
        top, body = source.split(without_main=self._probe.is_function) if self.inline else ("", "")
        comment = "\n".join(f"# {line}" for line in textwrap.wrap(re.sub(r"[^ -~]", "?", title), 110))
        opening = f"{comment}\n{top}".rstrip() + "\n\n" + _spaced(_imports(self.head + self.tail) + self.head)
        parts = (part.strip("\n") for part in (opening, body, _spaced(self.tail)))
        ends_by_itself = self._direct and check.against == "ending"
        return Repro(
            text="\n\n\n".join(filter(None, parts)) + "\n",
            check=check,
            attempts=self._attempts,
            data=self._data,
            files={**self._expected_files, **self._seeds.files, **edited},
            failure_text=check.error_text if ends_by_itself else _REPRODUCED,
            failure_status=fault.bad.runs[check.mode].record.exit_code if ends_by_itself else None,
        )

    def _can_be_direct(self) -> bool:
        check, probe = self._check, self._probe
        if probe.command or probe.import_paths or self._attempts > 1 or self._seeds.files:
            return False
        if any(map(_READ_AT_START.fullmatch, self._common_variables)) or not (self.inline or probe.is_function):
            return False
        # Only a new process can be given the search's PYTHONHASHSEED, on which the order of a set depends.
        if check.against == "expected" and (check.reader != "whole" or _USES_HASHES.search(self._fault.source.text)):
            return False
        if check.against == "ending":
            return (
                self._good_is_clean
                and check.source == "status"
                and self._fault.reproduction.symptom in ("error", "exit")
            )
        return check.source == "output" and check.against in ("reference", "expected", "limit") and not check.is_cost

    def _render(self, template: str) -> str:
        fault, check, probe = self._fault, self._check, self._probe
        runs = [run for side in fault.sides for run in side.runs]
        kinds = _kinds(fault, check)
        is_top_level = check.name.isidentifier() and all(run.output(check.name) for run in runs)
        values = {
            "check": check,
            "probe": probe,
            "direct": self._direct,
            "inline": self.inline,
            "attempts": self._attempts,
            "has_data": bool(self._data or fault.files_to_supply),
            "has_big_data": bool(fault.files_to_supply),
            "variables": self._common_variables,
            "seeds": self._seeds,
            "script": PurePosixPath(probe.script),
            "argv": fault.bad.launches[check.mode].args,
            "run_mode": self._run_call(check.mode),
            "run_other_mode": self._run_call(check.other_mode),
            "probe_call": f"probe({keywords(self._arguments('probe', check.mode))})",
            "reference_call": f"reference({keywords(self._arguments('reference', check.mode))})",
            "expected": self._expected,
            "timeout": fault.bad.runs[check.mode].record.timeout,
            "must_succeed": not any(run.record.exit_code for run in runs),
            "good_is_clean": self._good_is_clean,
            "kinds": kinds,
            "with_parts": not is_top_level or check.name == "index" or bool(kinds & {"mask", "polars", "pyarrow"}),
            "file_pattern": glob.escape(check.name).replace(VERSION, "*"),
            "subject": check.name
            or (fault.reproduction.difference and fault.reproduction.difference.name)
            or "the output",
        }
        return _templates().get_template(f"{template}.py.j2").render(values)

    def _variables(self, mode: int) -> dict[str, str]:
        """Returns the variables that repro.py sets for a mode.

        Secrets, and those that tell the sides apart, are left out.
        """
        fault = self._fault
        left_out = {*fault.differing_variables(fault.bad, mode), *fault.secret_variables}
        could_use_a_gpu = fault.finding.device.kind != "cpu" or fault.bad.lock.frameworks
        no_gpu = gpus.visibility(None) if could_use_a_gpu and fault.bad.runs[mode].mode.device == "cpu" else {}
        return no_gpu | {name: value for name, value in fault.bad.launches[mode].env.items() if name not in left_out}

    def _arguments(self, function: str, mode: int) -> dict[str, Any]:
        launch, known = self._fault.bad.launches[mode], self._probe.parameters if function == "probe" else ()
        return self._fault.source.arguments(function, launch.offered, launch.params, known)

    def _run_call(self, mode: int) -> str:
        """A call of repro.py's `run`."""
        launch = self._fault.bad.launches[mode]
        arguments = self._arguments("probe", mode) if self._probe.is_function else [*launch.command, *launch.args]
        if self._check.source == "tests" and runs_pytest(launch.command):
            arguments = [*arguments, "-rfEp", "--maxfail=0"]  # whatever the command says, every failure is listed
        own = {name: value for name, value in self._variables(mode).items() if name not in self._common_variables}
        return f"run({literal(arguments)}, {literal(own)})" if own else f"run({literal(arguments)})"


def _expected(value: Any, fault: SavedFault) -> tuple[str, dict[str, bytes]]:
    """An expression for the good side's result, and the file that it reads, if any."""
    if not isinstance(value, np.ndarray):
        return literal(value), {}
    if value.dtype.kind == "c":
        value = np.stack([value.real, value.imag], axis=-1)
    if value.dtype.kind == "f" and value.itemsize > 8:
        value = value.astype(float)
    if value.size <= _MOST_INLINE_VALUES:
        return literal(value.tolist()), {}
    if all("numpy" in side.versions for side in fault.sides):
        np.save(stream := io.BytesIO(), value)
        return 'numpy.load(os.path.join(HERE, "expected.npy")).tolist()', {"expected.npy": stream.getvalue()}
    content = json.dumps(value.tolist()).encode()
    return 'json.load(open(os.path.join(HERE, "expected.json")))', {"expected.json": content}


def literal(value: Any) -> str:
    """Python for a value that JSON could hold."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, WithGaps):
        parts = enumerate(value.split(GAP))
        return " + ".join(f"os.environ[{literal(part)}]" if at % 2 else literal(part) for at, part in parts if part)
    if isinstance(value, str):
        return json.dumps(value) if value.isascii() else ascii(value)
    return f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else repr(value)


def keywords(arguments: Mapping[str, Any]) -> str:
    """Python for the arguments of a call."""
    if all(name.isidentifier() and not keyword.iskeyword(name) for name in arguments):
        return ", ".join(f"{name}={literal(value)}" for name, value in arguments.items())
    return f"**{literal(arguments)}"


def _imports(code: str) -> str:
    """Writes only the imports that `code` uses, and HERE if it uses that, to keep the script short."""
    used = [name for name in _MODULES.split() if re.search(rf"(?<![\w./\"]){name}\.\w", code)]
    here = "HERE = os.path.dirname(os.path.abspath(__file__))\n" if "HERE" in code else ""
    return "".join(f"import {name}\n" for name in used) + f"\n{here}"


def _spaced(code: str) -> str:
    """With two blank lines before each top-level block, so that the templates need not count them."""
    return re.sub(r"\n+(?=(?:def|if) )", "\n\n\n", code)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["py"] = literal
    templates.globals.update(WORD=words.WORD, LONGEST_WORDS=LONGEST_WORDS)
    templates.globals.update(LABEL=statements.LABEL, REPRODUCED=_REPRODUCED)
    return templates
