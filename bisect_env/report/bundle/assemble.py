"""Writes a bundle for each fault, verifies it if asked, and puts the whole in place of an earlier bundle."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.host import files
from bisect_env.report import replacing
from bisect_env.report.bundle import contents, description, explanation, issue
from bisect_env.report.bundle.contents import Bundle
from bisect_env.report.bundle.disclosure import ARGS, LOGS, OUTPUTS, WHEELS
from bisect_env.report.bundle.fault import SavedFault
from bisect_env.report.bundle.verify import Verification, Verifier
from bisect_env.settings.catalog import Catalog

MANIFEST = "bundle.json"
_MOST_OF_A_FOLDER = 3
_FILES = ("issue.md", "repro.py", "expected.npy", "expected.json", explanation.PATCH, explanation.SCRIPT)
_PARTS = (*_FILES, "data", "seeds", "good", "bad", "others", MANIFEST)


def check(out: Path, results: Path, vendor: str | None, catalog: Catalog) -> None:
    """Refuses an unknown vendor, and a folder that is neither empty nor an earlier bundle."""
    if vendor is not None and vendor not in catalog.vendors:
        hint = did_you_mean(catalog.vendor_of(vendor) or vendor, catalog.vendors, 0.6)
        raise UsageError(f"--vendor: '{vendor}' is none of {', '.join(catalog.vendors)}", hint)
    replacing.check(out, _PARTS, lambda _: _is_a_bundle(out))
    if any(not path.name.startswith(replacing.DRAFT) for path in out.glob("*")) and not _is_a_bundle(out):
        raise UsageError(f"--out: {out} is not empty, and is no bundle", "Name another folder.")
    if any(Path(os.path.realpath(results)).is_relative_to(out.resolve() / part) for part in _PARTS):
        raise UsageError(f"--out: the results lie in a part of {out} that would be replaced", "Name another folder.")


def write(
    out: Path, faults: Sequence[SavedFault], vendor: str | None, catalog: Catalog, verifier: Verifier | None
) -> dict[str, Any]:
    """Returns what bundle.json holds. At the top is the first regression, of `vendor`'s if there is one."""

    def rank(fault: SavedFault) -> tuple[bool, bool]:
        return vendor is not None and _vendor_of(fault, catalog) != vendor, fault.is_a_fix

    main = min(faults, key=rank)
    with replacing.draft(out, _PARTS) as draft:
        supplied = _supplied_files(out, main)

        def write_one(folder: Path, fault: SavedFault, its_vendor: str | None) -> dict[str, Any]:
            bundle = contents.write(folder, fault, its_vendor, catalog)
            verification = verifier.verify(bundle, supplied) if verifier else None
            _write_texts(bundle, catalog, verification)
            return _manifest(bundle, verification)

        manifest = {**write_one(draft, main, vendor or _vendor_of(main, catalog)), "others": []}
        for number, fault in enumerate(faults, 1):
            if fault is not main:
                place = f"others/{number}"
                other = write_one(draft / place, fault, _vendor_of(fault, catalog) or vendor)
                (draft / place / MANIFEST).write_text(json.dumps(other, indent=2) + "\n")
                manifest["others"].append({"folder": place, **other})
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    return manifest


def _is_a_bundle(folder: Path) -> bool:
    return replacing.has_keys(folder, MANIFEST, {"schema", "vendor", "verification"})


def _vendor_of(fault: SavedFault, catalog: Catalog) -> str | None:
    """The culprit's. An image or a date has no vendor, so there it is that of the framework that changed with it."""
    names = [each.name for each in fault.blamed]
    if fault.boundary is None or not set(names) & {*fault.bad.versions, "python"}:
        names += [each.name for each in description.differences(fault) if each.name in fault.bad.lock.frameworks]
    return next(filter(None, map(catalog.vendor_of, names)), None)


def _supplied_files(out: Path, fault: SavedFault) -> dict[str, Path]:
    """The omitted files that the user has since put into data/ of an earlier bundle, by their path in it."""
    found = {}
    for name in fault.omitted_files:
        path, wanted = out / "data" / name, fault.case.probe.shared.get(name)
        if path.is_file():
            if wanted and files.sha256(path) != wanted:
                raise UsageError(f"{path} is not the file that the search used", f"Its sha256 should be {wanted}.")
            found[f"data/{name}"] = path
    return found


def _write_texts(bundle: Bundle, catalog: Catalog, verification: Verification | None) -> None:
    """The files that have to wait for the verification."""
    disclosure, texts = bundle.fault.disclosure, {}
    for side, result in verification.sides.items() if verification else ():
        bundle.reports[side] |= result.reports
        if disclosure.has(LOGS):
            texts[f"{side}/logs/verify.txt"] = result.output or result.problem or ""
    for side, reports in bundle.reports.items():
        texts |= {f"{side}/environment-{vendor}.txt": text for vendor, text in reports.items()}
    for name, text in {**texts, "issue.md": issue.text(bundle, catalog, verification)}.items():
        # The issue quotes code, in which `token = name` is no secret.
        scanned = disclosure.scanned(text, "repro.py" if name == "issue.md" else name)
        (bundle.folder / name).write_text(scanned, encoding="utf-8", errors="replace")


def _wheels(fault: SavedFault) -> set[str]:
    return {path.name for side in fault.sides for path in side.wheels}


def _top(name: str) -> str:
    return name.partition("/")[0]


def _to_include(fault: SavedFault) -> list[str]:
    """Names all that repro.py needs and that --include could add. Many files of one folder go by its name."""
    disclosure = fault.disclosure
    tops = Counter(map(_top, disclosure.left_out))
    names = (_top(name) if tops[_top(name)] > _MOST_OF_A_FOLDER else name for name in disclosure.left_out)
    paths = [f"./{name}" if name in (ARGS, LOGS, OUTPUTS, WHEELS) else name for name in dict.fromkeys(names)]
    return [*paths, *disclosure.to_include, *[WHEELS] * bool(_wheels(fault) and not disclosure.has(WHEELS))]


def _manifest(bundle: Bundle, verification: Verification | None) -> dict[str, Any]:
    fault, case = bundle.fault, bundle.fault.case
    return {
        "schema": 1,
        "vendor": bundle.vendor,
        "title": fault.disclosure.scanned(description.title(fault), "repro.py"),
        "symptom": fault.reproduction.symptom,
        "direction": fault.boundary and fault.boundary.direction,
        "sides": {side.name: description.release(fault, side) for side in fault.sides},
        "differences": [
            {"name": each.name, "good": each.before, "bad": each.after} for each in description.differences(fault)
        ],
        "not_included": [
            {"name": name, "sha256": case.probe.shared.get(name), "size": case.sizes.get(name)}
            for name in (*fault.omitted_files, *fault.disclosure.left_out)
        ],
        "to_include": _to_include(fault),
        "wheels": sorted(_wheels(fault)) if fault.disclosure.has(WHEELS) else [],
        "verification": verification and verification.as_json(),
    }
