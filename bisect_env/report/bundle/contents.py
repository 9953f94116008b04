"""Writes the files of one bundle that do not depend on its verification."""

import json
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bisect_env.backends import standalone
from bisect_env.report.bundle import description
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
    """All that repro.py reads, by path in the bundle."""
    reports: dict[str, dict[str, str]]
    """The environment reports, by side and vendor. A verification adds those that the search did not collect."""


def write(folder: Path, fault: SavedFault, vendor: str | None, catalog: Catalog) -> Bundle:
    repro = writer.generate(fault, description.fails_and_passes(fault), catalog)
    inputs = {f"data/{name}": fault.probe_file(name).read_bytes() for name in repro.data} | dict(repro.files)
    # Each side is a Docker build context, and so needs its own copy.
    for place in (folder, *(folder / side.name / "probe" for side in fault.sides)):
        for name, content in {"repro.py": repro.text.encode(), **inputs}.items():
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_bytes(content)
        for name in repro.data:
            (place / "data" / name).chmod(0o755 if fault.probe_file(name).stat().st_mode & 0o100 else 0o644)
        if fault.files_to_supply:
            (place / "data").mkdir(exist_ok=True)
    reports = {}
    for side in fault.sides:
        _write_environment(folder / side.name, fault, side, repro.check.mode, catalog)
        for run in side.runs:
            _write_run(folder / side.name, run)
        reports[side.name] = {name: text for name in catalog.vendors if (text := side.environment_report(name))}
    return Bundle(folder, fault, vendor, repro, inputs, reports)


def _write_environment(place: Path, fault: SavedFault, side: SavedSide, mode: int, catalog: Catalog) -> None:
    (place / "requirements.txt").write_text("".join(f"{line}\n" for line in side.requirements), encoding="utf-8")
    if side.local_packages:
        (place / "wheels").mkdir()
    for wheel in side.wheels:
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


def _write_run(place: Path, run: SavedRun) -> None:
    """Writes a run's logs, files and arrays, named after its mode."""
    stem = file_name(run.mode.label) + (f"-{run.mode.copy + 1}" if run.mode.copy else "")
    (place / "logs").mkdir(exist_ok=True)
    for stream in ("stdout", "stderr"):
        (place / "logs" / f"{stem}.{stream}.txt").write_text(run.text(stream), encoding="utf-8")
    (place / "logs" / f"{stem}.facts.json").write_text(json.dumps(run.record.facts, indent=2) + "\n")
    for kept in run.record.kept:
        if source := run.written_file(kept.name):
            target = place / "files" / stem / kept.name
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    for kind in KINDS:
        if names := [output.name for output in run.outputs(kind)]:
            (place / "arrays").mkdir(exist_ok=True)
            arrays = (np.asarray(run.value(name, kind)) for name in names)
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
