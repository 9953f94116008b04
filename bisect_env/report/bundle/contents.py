"""Writes the files of one bundle that do not depend on its verification."""

import itertools
import json
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bisect_env.backends import standalone
from bisect_env.report.bundle import description, explanation
from bisect_env.report.bundle.disclosure import LOGS, OUTPUTS, WHEELS, Disclosure
from bisect_env.report.bundle.fault import SavedFault, SavedSide
from bisect_env.report.bundle.repro import writer
from bisect_env.report.bundle.repro.writer import Repro
from bisect_env.report.folder import file_name, write_arrays
from bisect_env.report.saved_run import KINDS, SavedRun
from bisect_env.settings.catalog import Catalog


@dataclass(frozen=True)
class Bundle:
    folder: Path
    fault: SavedFault
    vendor: str | None
    repro: Repro
    inputs: Mapping[str, bytes]
    """What repro.py reads, by path in the bundle."""
    left_out: Mapping[str, bytes]
    """The rest of what it reads. Only a verification gets these."""
    reports: dict[str, dict[str, str]]
    """The environment reports, by side and vendor. A verification adds those that the search did not collect."""


def write(folder: Path, fault: SavedFault, vendor: str | None, catalog: Catalog) -> Bundle:
    repro = writer.generate(fault, description.fails_and_passes(fault), catalog)
    disclosure = fault.disclosure
    repro = replace(repro, text=disclosure.scanned(repro.text, "repro.py"))
    needed = {f"data/{name}": fault.probe_file(name).read_bytes() for name in repro.data} | dict(repro.files)
    left_out = {path: needed.pop(path) for name in disclosure.left_out if (path := f"data/{name}") in needed}
    inputs = {name: disclosure.scanned_file(content, name) for name, content in needed.items()}
    # Each side is a Docker build context, and so needs its own copy.
    for place in (folder, *(folder / side.name / "probe" for side in fault.sides)):
        write_inputs(place, {"repro.py": repro.text.encode(), **inputs}, fault)
        if fault.files_to_supply:
            (place / "data").mkdir(exist_ok=True)
    for name, content in explanation.files(fault, catalog).items():
        (folder / name).write_bytes(content.encode())
    reports = {}
    for side in fault.sides:
        _write_environment(folder / side.name, fault, side, repro.check.mode, catalog)
        for run in side.runs:
            _write_run(folder / side.name, run, disclosure)
        reports[side.name] = {name: text for name in catalog.vendors if (text := side.environment_report(name))}
    return Bundle(folder, fault, vendor, repro, inputs, left_out, reports)


def write_inputs(place: Path, inputs: Mapping[str, bytes], fault: SavedFault) -> None:
    for name, content in inputs.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_bytes(content)
        if name.startswith("data/"):
            (place / name).chmod(
                0o755 if fault.probe_file(name.removeprefix("data/")).stat().st_mode & 0o100 else 0o644
            )


def _write_environment(place: Path, fault: SavedFault, side: SavedSide, mode: int, catalog: Catalog) -> None:
    (place / "requirements.txt").write_text("".join(f"{line}\n" for line in side.requirements), encoding="utf-8")
    if side.local_packages:
        (place / "wheels").mkdir()
    for wheel in side.wheels if fault.disclosure.has(WHEELS) else ():
        shutil.copyfile(wheel, place / "wheels" / wheel.name)
    recipe = standalone.Recipe(
        title=f"The {side.name} side: {description.release(fault, side)}",
        lock=side.lock,
        device=fault.finding.device.kind,
        base=fault.case.base_image or catalog.images.base,
        python_specs=side.python_specs,
        channel=_public_channel(),
        command=["python", "repro.py"],
        apt=fault.settings.get("apt", ()),
        wheels=bool(side.local_packages),
        no_index=side.has_wheels_for(side.requirements),
        sources={
            "UV_DEFAULT_INDEX": "",
            "UV_INDEX": " ".join(side.indexes),
            "UV_FIND_LINKS": ",".join(side.lock.vendor.find_links),
        },
        env=fault.differing_variables(side, mode),
    )
    (place / "Dockerfile").write_text(standalone.dockerfile(recipe, catalog.images), encoding="utf-8")


def _write_run(place: Path, run: SavedRun, disclosure: Disclosure) -> None:
    """Writes a run's facts and numbers, and its logs and files if they are included, named after its mode."""
    stem = file_name(run.mode.label) + (f"-{run.mode.copy + 1}" if run.mode.copy else "")
    written = {f"logs/{stem}.facts.json": json.dumps(run.record.facts, indent=2).encode() + b"\n"}
    for stream in ("stdout", "stderr") if disclosure.has(LOGS) else ():
        written[f"logs/{stem}.{stream}.txt"] = run.text(stream).encode()
    files = ((kept.name, run.written_file(kept.name)) for kept in run.record.kept if disclosure.has(OUTPUTS))
    contents = ((f"files/{stem}/{name}", path.read_bytes()) for name, path in files if path)
    for name, content in itertools.chain(written.items(), contents):
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_bytes(disclosure.scanned_file(content, name))
    for kind in KINDS:
        if names := [each.name for each in run.outputs(kind) if each.dtype != "text" or disclosure.has(OUTPUTS)]:
            (place / "arrays").mkdir(exist_ok=True)
            values = (run.value(name, kind) for name in names)
            arrays = (np.asarray(disclosure.scanned(each, "") if isinstance(each, str) else each) for each in values)
            write_arrays(place / "arrays" / f"{stem}.{kind}.npz", zip(_member_names(names), arrays, strict=True))


def _member_names(outputs: list[str]) -> list[str]:
    """Safe in an .npz, and distinct."""
    names = [file_name(name) for name in outputs]
    counts = Counter(names)
    return [f"{name}-{at}" if counts[name] > 1 else name for at, name in enumerate(names)]


def _public_channel() -> str:
    """Never this site's mirror. Empty on an offline host that lacks rattler: the build then has to be given one."""
    try:
        from rattler import Channel
    except ImportError:
        return ""
    return str(Channel("conda-forge").base_url).rstrip("/")
