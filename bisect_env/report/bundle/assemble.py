"""Puts a bundle together out of sight, and then in place of an earlier one."""

import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.host import files
from bisect_env.report import replacing
from bisect_env.report.bundle import contents, issue, story
from bisect_env.report.bundle.contents import Draft
from bisect_env.report.bundle.dossier import Dossier
from bisect_env.report.bundle.verdict import Verification
from bisect_env.report.bundle.verify import Verifier
from bisect_env.settings.catalog import Catalog

MANIFEST = "bundle.json"
_PARTS = ("issue.md", "repro.py", "expected.npy", "expected.json", "data", "seeds", "good", "bad", "others", MANIFEST)


def check(out: Path, results: Path, vendor: str | None, catalog: Catalog) -> None:
    if vendor is not None and vendor not in catalog.vendors:
        hint = did_you_mean(catalog.vendor_of(vendor) or vendor, catalog.vendors, 0.6)
        raise UsageError(f"--vendor: '{vendor}' is none of {', '.join(catalog.vendors)}", hint)
    replacing.check(out, _PARTS, lambda _: _is_a_bundle(out))
    if any(not path.name.startswith(replacing.DRAFT) for path in out.glob("*")) and not _is_a_bundle(out):
        raise UsageError(f"--out: {out} is not empty, and is no bundle", "Name another folder.")
    if any(Path(os.path.realpath(results)).is_relative_to(out.resolve() / part) for part in _PARTS):
        raise UsageError(f"--out: the results lie in a part of {out} that would be replaced", "Name another folder.")


def _is_a_bundle(folder: Path) -> bool:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return {"schema", "vendor", "verification"} <= set(json.loads((folder / MANIFEST).read_bytes()))
    return False


def vendor_of(dossier: Dossier, catalog: Catalog) -> str | None:
    """The culprit's. An image or a date has none of its own, and goes to that of the framework that changed with it."""
    names = [each.name for each in dossier.accused]
    if dossier.boundary is None or not set(names) & {*dossier.bad.versions, "python"}:
        names += [each.name for each in story.differences(dossier) if each.name in dossier.bad.lock.frameworks]
    return next(filter(None, map(catalog.vendor_of, names)), None)


def write(
    out: Path, dossiers: Sequence[Dossier], vendor: str | None, catalog: Catalog, verifier: Verifier | None
) -> dict[str, Any]:
    """Returns what bundle.json holds. The top is the first regression, of `vendor`'s if there is one."""

    def rank(each: Dossier) -> tuple[bool, bool]:
        is_other = vendor is not None and vendor_of(each, catalog) != vendor
        return is_other, bool(each.boundary and each.boundary.direction == "fixed")

    main = min(dossiers, key=rank)
    with replacing.draft(out, _PARTS) as top:
        supplied, described = _supplied(out, main), {}
        for number, dossier in enumerate(dossiers, 1):
            place = "." if dossier is main else f"others/{number}"
            chosen = (vendor if dossier is main else None) or vendor_of(dossier, catalog) or vendor
            draft = contents.write(top / place, dossier, chosen, catalog)
            described[place] = _finish(draft, catalog, verifier.verify(draft, supplied) if verifier else None)
        others = [{"folder": place, **each} for place, each in described.items() if place != "."]
        manifest = {**described["."], "others": others}
        (top / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        for relative, path in supplied.items():
            (top / relative).parent.mkdir(parents=True, exist_ok=True)
            files.link_or_copy(str(path), str(top / relative))
    return manifest


def _supplied(out: Path, dossier: Dossier) -> dict[str, Path]:
    """What the user has put into an earlier bundle in place of the files that it only names."""
    found = {f"data/{name}": path for name in dossier.to_supply if (path := out / "data" / name).is_file()}
    for name, path in found.items():
        if (wanted := dossier.case.probe.shared.get(name.removeprefix("data/"))) and files.sha256(path) != wanted:
            raise UsageError(f"{path} is not the file that the search used", f"Its sha256 should be {wanted}.")
    return found


def _finish(draft: Draft, catalog: Catalog, verification: Verification | None) -> dict[str, Any]:
    dossier, folder = draft.dossier, draft.folder
    for side, tried in verification.sides.items() if verification else ():
        draft.reports[side] |= tried.reports
        (folder / side / "logs/verify.txt").write_text(tried.output or tried.problem or "", encoding="utf-8")
    for side, reports in draft.reports.items():
        for vendor, text in reports.items():
            (folder / side / f"environment-{vendor}.txt").write_text(text, encoding="utf-8")
    (folder / "issue.md").write_text(issue.write(draft, catalog, verification), encoding="utf-8", errors="replace")
    case = dossier.case
    described = {
        "schema": 1,
        "vendor": draft.vendor,
        "title": story.title(dossier),
        "symptom": dossier.exhibit.symptom,
        "direction": dossier.boundary and dossier.boundary.direction,
        "sides": {half.name: story.release(dossier, half.name) for half in dossier.halves},
        "differences": [
            {"name": each.name, "good": each.before, "bad": each.after} for each in story.differences(dossier)
        ],
        "not_included": [
            {"name": name, "sha256": case.probe.shared.get(name), "size": case.sizes.get(name)}
            for name in dossier.absent
        ],
        "wheels": sorted({path.name for path in folder.glob("*/wheels/*")}),
        "verification": verification and _recorded(verification),
    }
    (folder / MANIFEST).write_text(json.dumps(described, indent=2) + "\n")
    return described


def _recorded(verification: Verification) -> Mapping[str, Any]:
    sides = {
        name: {
            "exit_status": each.status,
            "as_expected": each.as_expected,
            "problem": each.problem,
            "seconds": each.seconds,
        }
        for name, each in verification.sides.items()
    }
    return {
        "outcome": verification.outcome,
        "backend": verification.backend,
        "date": verification.date,
        "sides": sides,
        "summary": verification.in_words(),
    }
