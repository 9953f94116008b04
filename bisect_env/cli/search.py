"""`run` and `sweep`: search, write the results folder, and print the answer."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from bisect_env.cli import live, terminal
from bisect_env.cli.options import ProbeCall
from bisect_env.errors import Interrupted
from bisect_env.investigate.investigation import investigate
from bisect_env.investigate.question import Question, ask
from bisect_env.investigate.session import open_session
from bisect_env.model.codec import digest
from bisect_env.model.finding import Finding
from bisect_env.report import folder, summary
from bisect_env.report.pages import markup
from bisect_env.report.pinning import advice
from bisect_env.report.privacy import scrubbing
from bisect_env.settings.schema import Settings
from bisect_env.supply.sources import redact

INCONCLUSIVE, CHANGED = 3, 4
_NOT_IN_FOLDER_NAME = ("json", "fresh", "quick", "jobs", "share_gpus", "max_builds", "max_time", "cache_size")


def main(call: ProbeCall, *, every: bool, exit_code: bool) -> int:
    question = ask(call.probe, call.args, call.flags, call.matrix)
    out = Path(question.settings.out or _default_folder(question))
    folder.check(out)
    with live.watching() as watcher, open_session(question, watcher.say) as session:
        record = investigate(session, watcher, every=every)
        text = folder.write(out, record, session.store, scrubbing.scrubber(session.settings))
    finding = record.finding
    if question.settings.json:
        sys.stdout.write(text)
    else:
        terminal.out(*map(redact, summary.lines(finding)), f"Results: {out}", f"Report: {out / markup.PAGE}")
        terminal.out(*_suggest_pin_and_report(finding, out), *_suggest_resume_or_shell(call, finding))
    if finding.stopped == "interrupted":
        return Interrupted.exit_code
    if exit_code and finding.outcome == "found":
        return CHANGED
    return INCONCLUSIVE if finding.outcome == "inconclusive" else 0


def _default_folder(question: Question) -> Path:
    """One for each question, so that asking another does not overwrite it."""
    asked = replace(question.settings, **{name: getattr(Settings(), name) for name in _NOT_IN_FOLDER_NAME})
    stem = folder.file_name(Path(question.name).stem)
    return Path("bisect-results", f"{stem}-{digest(asked, question.probe.args)[:6]}")


def _suggest_pin_and_report(finding: Finding, out: Path) -> list[str]:
    if finding.outcome != "found":
        return []
    commands = [["pin", str(out)]] if advice.advise(finding).pins else []
    if not all(boundary.stream_changed for boundary in finding.boundaries):
        commands.append(["report", str(out), "--out", f"{out if out.name else 'results'}-bundle"])
    return [f"Next: {shlex.join(['bisect-env', *words])}" for words in commands]


def _suggest_resume_or_shell(call: ProbeCall, finding: Finding) -> list[str]:
    if finding.stopped:
        return [f"Next: the same command{' with a larger budget' if finding.stopped == 'budget' else ''} carries on."]
    look_at = [boundary.before if boundary.direction == "fixed" else boundary.after for boundary in finding.boundaries]
    look_at += [each.value for each in reversed(finding.versions) if each.runs and finding.outcome != "none"]
    if not look_at or len({verdict.axis for verdict in finding.versions}) > 1:
        return []
    words = ["bisect-env", "shell", *call.words, "--at", look_at[0], *(["--", *call.args] if call.args else [])]
    return [f"Next: {redact(shlex.join(words))}"]
