"""Makes a question again from a results folder, which may be a stranger's, so that `explain` needs nothing else."""

import json
import os
import time
from dataclasses import replace
from pathlib import Path

from bisect_env.errors import UsageError
from bisect_env.investigate.explaining.explain import Sides
from bisect_env.investigate.question import Question
from bisect_env.model import codec
from bisect_env.model.finding import Finding
from bisect_env.model.record import Side
from bisect_env.model.run import Setup
from bisect_env.report.bundle.fault import SavedFault, load_faults
from bisect_env.secrets.known import REDACTED
from bisect_env.settings import catalog, layers, schema
from bisect_env.settings.schema import Settings
from bisect_env.trials import saved

_AGAIN = "Repeat the search with --explain. Its runs are stored, so only the explanation takes time."
# Nothing that names a place on this machine is taken from the folder.
_TAKEN = {"axis", "param", "apt", "no_seed", "output", "bad_if", "gpus"} | {
    name for name, option in schema.OPTIONS.items() if option.group == schema.JUDGING and not option.is_path
}


def reopen(results: Path, flags: layers.Layer, matrix_file: Path | None) -> tuple[Question, Finding, list[Sides]]:
    now, matrix, finding = time.monotonic(), catalog.load(matrix_file), saved.finding(results)
    if not finding.boundaries and finding.outcome != "everywhere":
        raise UsageError(f"there is nothing to explain: the outcome is '{finding.outcome}'")
    with saved.reading(results):
        fault = load_faults(results, matrix.catalog, ())[0]
        if lacking := [*fault.omitted_files, *["its baseline"] * ("baseline" in finding.settings)]:
            raise UsageError(f"{results} does not hold {lacking[0]}, which the probe needs", _AGAIN)
        if fault.bad.inherits and "inherit" not in flags:
            raise UsageError("the search ran with --inherit", "Give the same --inherit here.")
        secrets = layers.secrets(flags)
        settings = layers.merge(matrix.bundled_settings, _as_it_was(fault), flags)
        settings = replace(settings, env={name: text for name, text in settings.env.items() if name not in secrets})
        hidden = {*fault.case.probe.secrets, *(name for name, text in settings.env.items() if REDACTED in text)}
        if name := min(
            (hidden - set(secrets) - set(flags.get("env", ()))) | (set(secrets) - os.environ.keys()), default=""
        ):
            raise UsageError(
                f"the probe needs {name}, which the results do not hold", f"Export it, and pass --env {name}."
            )
        files = {name: fault.probe_file(name) for name in fault.case.probe.files}
        probe = replace(fault.case.probe, files=files, imports=frozenset(), secrets=secrets)
        shown = fault.case.exhibits
        sides = [Sides(_setup(results, each.good) if each.good else None, _setup(results, each.bad)) for each in shown]
    return Question(finding.probe, probe, settings, matrix.catalog, asked_at=now), finding, sides


def _as_it_was(fault: SavedFault) -> layers.Layer:
    finding = fault.finding
    given = {schema.ATTRIBUTES.get(key, ""): value for key, value in finding.settings.items()}
    taken = {name: value for name, value in given.items() if name in _TAKEN}
    checked = codec.loads(Settings, json.dumps(taken))
    launched, wheels = fault.reproduction.bad.launches[0].env, saved.file(fault.results, "wheels")
    return {
        "axis": tuple(each.name for each in fault.blamed),
        **{name: getattr(checked, name) for name in taken},
        "env": {name: launched[name] for name in given.get("env", {}) if name in launched},
        "backend": finding.backend,
        "device": finding.device.kind,
        "find_links": (str(wheels),) if wheels.is_dir() else (),
    }


def _setup(results: Path, side: Side) -> Setup:
    return saved.load(saved.SetupFile, results, f"{side.folder}/setup.json").setup
