"""`report`."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bisect_env.cli import terminal
from bisect_env.cli.parser import Call
from bisect_env.errors import UsageError
from bisect_env.host import gpus
from bisect_env.host.cache import Cache
from bisect_env.report import saved
from bisect_env.report.bundle import assemble, dossier
from bisect_env.report.bundle.dossier import Dossier
from bisect_env.report.bundle.rebuild import Site
from bisect_env.report.bundle.verify import Verifier
from bisect_env.report.privacy import scrubbing
from bisect_env.settings import catalog, layers
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply import sources

_STATUS = {"failed": 3, "not-run": 1}


def main(call: Call) -> int:
    matrix = catalog.load(call.matrix)
    settings = layers.merge(matrix.bundled_settings, matrix.user_settings, call.flags)
    results = Path(call.subject)
    out = Path(call.flags.get("out") or f"{os.path.realpath(results)}-bundle")
    assemble.check(out, results, call.vendor, matrix.catalog)
    with saved.reading(results), contextlib.ExitStack() as held:
        dossiers = dossier.read(results)
        verifier = (
            _verifier(call, dossiers, settings, matrix.catalog, held.enter_context(Cache())) if call.verify else None
        )
        manifest = assemble.write(out, dossiers, call.vendor, matrix.catalog, verifier)
    if settings.json:
        sys.stdout.write(json.dumps(manifest, indent=2) + "\n")
    else:
        terminal.out(*_lines(out, manifest, matrix.catalog))
    checked = (each["verification"] for each in (manifest, *manifest["others"]) if each["verification"])
    return max((_STATUS.get(each["outcome"], 0) for each in checked), default=0)


def _verifier(call: Call, dossiers: Sequence[Dossier], settings: Settings, known: Catalog, cache: Cache) -> Verifier:
    secrets = {**settings.env, **{name: os.environ.get(name, "") for name in layers.secrets(call.flags)}}
    kind = dossiers[0].finding.device.kind
    if kind != "cpu" and settings.device != "auto" and not settings.device.startswith(kind):
        raise UsageError(f"--device {settings.device} cannot verify what was found on {kind}")
    gpu = None if kind == "cpu" else gpus.choose(kind if settings.device == "auto" else settings.device)
    base = settings.base_image or os.environ.get("BISECT_ENV_BASE_IMAGE")
    site = Site(sources.configure(settings, cache.downloads), cache, gpu, base, secrets)
    names = (name for each in dossiers for half in each.halves for name in (*half.versions, *each.case.probe.files))
    scrub = scrubbing.scrubber(settings).sparing(re.findall(r"[A-Za-z0-9]+", " ".join(names)))
    scrub = replace(scrub, secrets=scrub.secrets | {value for value in secrets.values() if len(value) > 3})
    return Verifier(site, settings.backend, known, scrub, terminal.err)


def _lines(out: Path, manifest: Mapping[str, Any], known: Catalog) -> Iterator[str]:
    for each in (manifest, *manifest["others"]):
        maker = known.vendors.get(each["vendor"])
        yield each["title"]
        form = f"the form of {maker.title}" if maker else "a plain form"
        yield f"  {out / each.get('folder', '') / 'issue.md'}, in {form}"
        if maker and maker.issues:
            yield f"  File it at {maker.issues}, and attach the folder as a zip."
        if each["verification"]:
            yield f"  {re.sub(r'[*`]', '', each['verification']['summary'])}"
    if manifest["wheels"]:
        yield f"It holds packages that came from your own files: {', '.join(manifest['wheels'])}"
    for each in manifest["not_included"]:
        if not each["sha256"] and (path := out / "data" / each["name"]).exists():
            yield f"{path} is private: take it out before you send the bundle."
    yield f"Bundle: {out}"
    if not manifest["verification"]:
        yield "Next: the same command with --verify rebuilds both sides and runs repro.py in each."
