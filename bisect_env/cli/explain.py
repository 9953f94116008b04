"""`explain`."""

import shlex
import sys
from pathlib import Path

from bisect_env import pipeline
from bisect_env.cli import live, terminal
from bisect_env.cli.search import INCONCLUSIVE
from bisect_env.investigate.explaining.explain import Extras
from bisect_env.report import phrases, summary
from bisect_env.settings.layers import Layer


def main(results: Path, flags: Layer, matrix_file: Path | None, extras: Extras) -> int:
    with live.watching() as watcher:
        finding, as_json = pipeline.explain(results, flags, matrix_file, extras, watcher)
    if flags.get("json"):
        sys.stdout.write(as_json)
    else:
        for boundary in finding.boundaries:
            terminal.out(f"{phrases.step(boundary)}: {phrases.what(finding, boundary)}")
            terminal.out(*summary.code(boundary.code, results))
        if not finding.boundaries:
            terminal.out(phrases.headline(finding), *summary.code(finding.code, results))
        terminal.out(f"Next: {shlex.join(['bisect-env', 'report', str(results)])}")
    found = [each.code for each in finding.boundaries] or [finding.code]
    return (
        0
        if all(each and (each.functions or each.first_divergence or each.commits or each.nightlies) for each in found)
        else INCONCLUSIVE
    )
