"""`merge`."""

import os
import sys
from pathlib import Path

from bisect_env.cli import terminal
from bisect_env.cli.parser import Call
from bisect_env.errors import UsageError
from bisect_env.model import codec
from bisect_env.report import replacing, saved
from bisect_env.report.merging import merged
from bisect_env.report.pages import markup

MERGED = "merged.json"
_MARKS = {markup.PAGE: markup.MARK, MERGED: '{\n  "probe": '}
_PARTS = tuple(_MARKS)


def main(call: Call) -> int:
    folders = [call.subject, *call.others]
    places = [Path(os.path.realpath(folder)) for folder in folders]
    if twice := next((folder for folder, place in zip(folders, places, strict=True) if places.count(place) > 1), None):
        raise UsageError(f"{twice} is named twice", "Name the results of different machines.")
    # A folder's whole path would say where the user's home is.
    names = [place.name for place in places]
    labels = [name if names.count(name) == 1 else f"{name} #{at}" for at, name in enumerate(names, 1)]
    findings = {label: saved.finding(Path(folder)) for label, folder in zip(labels, folders, strict=True)}
    with saved.reading(" or ".join(folders)):
        table = merged.merge(findings)
    text = codec.dumps(table, indent=2) + "\n"
    out = Path(call.flags["out"]) if call.flags.get("out") else None
    if out:
        _check(out)
        with replacing.draft(out, _PARTS) as draft:
            (draft / MERGED).write_text(text)
            (draft / markup.PAGE).write_text(merged.page(table), encoding="utf-8")
    if call.flags.get("json"):
        sys.stdout.write(text)
        return 0
    terminal.out(*table.summary)
    for axis, rows in merged.shown(table).items():
        cells = [[row.value, *(cell.word if cell else "-" for cell in row.cells)] for row in rows]
        terminal.out("", *terminal.table([[axis, *(machine.name for machine in table.machines)], *cells]))
    if any(cell and cell.inferred for rows in merged.shown(table).values() for row in rows for cell in row.cells):
        terminal.out("In brackets: not run there; the versions on both sides of it agree.")
    terminal.out("", *(f"{machine.name}: {machine.headline}" for machine in table.machines))
    terminal.out(*(f"Note: {note}" for note in table.notes))
    terminal.out(f"Report: {out / markup.PAGE}" if out else f"Next: add --out DIR for {markup.PAGE} and {MERGED}.")
    return 0


def _check(out: Path) -> None:
    """Only an earlier merge is ever replaced."""
    if (out / saved.RESULT).exists():
        raise UsageError(f"--out: {out} holds the results of a search", "Name another folder.")
    replacing.check(out, _PARTS, lambda path: replacing.bears(path, _MARKS[path.name]))
