"""`report`."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bisect_env.cli import terminal
from bisect_env.host.cache import Cache
from bisect_env.report.bundle import assemble
from bisect_env.report.bundle.fault import load_faults
from bisect_env.report.bundle.verify import Verifier
from bisect_env.report.phrases import listed
from bisect_env.settings import catalog, layers
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.layers import Layer
from bisect_env.trials import saved

_MOST_NAMED = 20
_STATUS = {"failed": 3, "not-run": 1}


def main(
    results: Path, flags: Layer, matrix_file: Path | None, vendor: str | None, include: Sequence[str], *, verify: bool
) -> int:
    matrix = catalog.load(matrix_file)
    settings = layers.merge(matrix.bundled_settings, matrix.user_settings, flags)
    settings = replace(settings, inherit=flags.get("inherit"))  # that of a matrix file is the search's
    out = Path(flags.get("out") or f"{os.path.realpath(results)}-bundle")
    assemble.check(out, results, vendor, matrix.catalog)
    with saved.reading(results), contextlib.ExitStack() as cleanup:
        faults, verifier = load_faults(results, matrix.catalog, include), None
        if verify:
            cache = cleanup.enter_context(Cache())
            verifier = Verifier(faults, settings, layers.secrets(flags), matrix.catalog, cache, terminal.err)
        manifest = assemble.write(out, faults, vendor, matrix.catalog, verifier)
    if settings.json:
        terminal.out_json(**manifest)
    else:
        terminal.out(*_lines(out, manifest, matrix.catalog, ["report", str(results), "--out", str(out)], include))
    checked = (each["verification"] for each in (manifest, *manifest["others"]) if each["verification"])
    return max((_STATUS.get(each["outcome"], 0) for each in checked), default=0)


def _lines(
    out: Path, manifest: Mapping[str, Any], known: Catalog, again: list[str], included: Sequence[str]
) -> Iterator[str]:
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
    if lacking := manifest["to_include"]:
        named = [word for each in (*included, *lacking[:_MOST_NAMED]) for word in ("--include", each)]
        yield f"Left out as private, though repro.py needs it: {listed(lacking)}"
        yield f"  If it may be public: {shlex.join(['bisect-env', *again, *named])}"
    yield f"Bundle: {out}"
    if not manifest["verification"]:
        yield "Next: the same command with --verify rebuilds both sides and runs repro.py in each."
