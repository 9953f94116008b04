"""The files of one bundle, but for issue.md and bundle.json, which wait for the verification."""

import json
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bisect_env.backends import standalone
from bisect_env.report import saved
from bisect_env.report.bundle import steps, story
from bisect_env.report.bundle.dossier import Dossier, Half, Seen
from bisect_env.report.bundle.script import repro
from bisect_env.report.bundle.script.repro import Repro
from bisect_env.report.folder import file_name, write_arrays
from bisect_env.settings.catalog import Catalog
from bisect_env.supply.pages import name_and_version


@dataclass(frozen=True)
class Draft:
    folder: Path
    dossier: Dossier
    vendor: str | None
    script: Repro
    beside: Mapping[str, bytes]
    """repro.py and all that it reads."""
    reports: dict[str, dict[str, str]]
    """By side and vendor. A verification adds those that the search did not collect."""


def write(folder: Path, dossier: Dossier, vendor: str | None, catalog: Catalog) -> Draft:
    passes = f" and passes with {story.release(dossier, 'good')}" if dossier.good else ""
    script = repro.write(
        dossier, f"Fails with {story.release(dossier, 'bad')} ({story.symptom(dossier)}){passes}.", catalog
    )
    probe = dossier.case.probe
    names = [
        name for name in probe.files if name not in dossier.absent and not (script.inline and name == probe.script)
    ]
    beside = {f"data/{name}": dossier.probe_file(name).read_bytes() for name in names}
    beside |= {"repro.py": script.text.encode(), **script.files}
    # Each side is a build context of its own.
    for place in (folder, *(folder / half.name / "probe" for half in dossier.halves)):
        for name, content in beside.items():
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_bytes(content)
        for name in names:
            (place / "data" / name).chmod(0o755 if dossier.probe_file(name).stat().st_mode & 0o100 else 0o644)
        if dossier.to_supply:
            (place / "data").mkdir(exist_ok=True)
    for half in dossier.halves:
        _environment(folder / half.name, dossier, half, script, catalog)
        for seen in half.runs:
            _evidence(
                folder / half.name, file_name(seen.leg.label) + f"-{seen.leg.copy + 1}" * bool(seen.leg.copy), seen
            )
    reports = {
        half.name: {name: text for name in catalog.vendors if (text := half.report(name))} for half in dossier.halves
    }
    return Draft(folder, dossier, vendor, script, beside, reports)


def _environment(place: Path, dossier: Dossier, half: Half, script: Repro, catalog: Catalog) -> None:
    (place / "requirements.txt").write_text("".join(f"{pin}\n" for pin in steps.pins(half)), encoding="utf-8")
    local = steps.local_files(dossier, half)
    for name in local:
        (place / "wheels").mkdir(exist_ok=True)
        if (source := saved.file(dossier.results, f"wheels/{name}")).is_file():
            shutil.copyfile(source, place / "wheels" / source.name)
    lock = half.lock
    recipe = standalone.Recipe(
        f"The {half.name} side: {story.release(dossier, half.name)}",
        lock,
        dossier.finding.device.kind,
        dossier.case.base_image or catalog.images.base,
        half.side.python_specs,
        _public_channel(),
        ["python", "repro.py"],
        apt=dossier.settings.get("apt", ()),
        wheels=bool(local),
        no_index=is_all_local(place, half),
        sources={
            "UV_DEFAULT_INDEX": "",
            "UV_INDEX": " ".join(steps.indexes(dossier, half)),
            "UV_FIND_LINKS": ",".join(lock.vendor.find_links),
        },
        env=repro.own_variables(dossier, script.check.leg)[half.name],
    )
    (place / "Dockerfile").write_text(standalone.dockerfile(recipe, catalog.images), encoding="utf-8")


def _public_channel() -> str:
    """Never this site's mirror."""
    from rattler import Channel

    return str(Channel("conda-forge").base_url).rstrip("/")


def is_all_local(place: Path, half: Half) -> bool:
    wheels = {name_and_version(path.name) for path in place.glob("wheels/*.whl")}
    return len(wheels) >= len(steps.pins(half))


def _evidence(place: Path, stem: str, seen: Seen) -> None:
    (place / "logs").mkdir(exist_ok=True)
    for stream in ("stdout", "stderr"):
        (place / "logs" / f"{stem}.{stream}.txt").write_text(seen.text(stream), encoding="utf-8")
    (place / "logs" / f"{stem}.facts.json").write_text(json.dumps(seen.run.facts, indent=2) + "\n")
    for kept in seen.run.kept:
        if source := seen.written(kept.name):
            (copy := place / "files" / stem / kept.name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    for kind in ("outputs", "reference"):
        if outputs := getattr(seen.run, kind):
            (place / "arrays").mkdir(exist_ok=True)
            names = [file_name(output.name) for output in outputs]
            counts = Counter(names)
            named = (
                (name + f"-{at}" * (counts[name] > 1), np.asarray(seen.value(output.name, kind)))
                for at, (name, output) in enumerate(zip(names, outputs, strict=True))
            )
            write_arrays(place / "arrays" / f"{stem}.{kind}.npz", named)
