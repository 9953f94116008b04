"""`pin` and `pin --check`."""

import os
import sys
from dataclasses import asdict
from pathlib import Path

from bisect_env.cli import terminal
from bisect_env.errors import UsageError, did_you_mean
from bisect_env.model import codec
from bisect_env.model.finding import Finding
from bisect_env.report.pinning import affected, formats, installed
from bisect_env.report.pinning.advice import Advice, advise
from bisect_env.trials import saved

INCONCLUSIVE, AFFECTED = 3, 4
_STATES = {
    "clear": ("Not affected.", 0),
    "unknown": ("Cannot tell.", INCONCLUSIVE),
    "affected": ("Affected.", AFFECTED),
}


def main(results: Path, form: str, *, check: bool, as_json: bool) -> int:
    if form not in formats.FORMATS:
        raise UsageError(
            f"--format: '{form}' is none of {', '.join(formats.FORMATS)}",
            did_you_mean(form, formats.FORMATS),
        )
    finding = saved.finding(results)
    with saved.reading(results):
        advice = advise(finding)
        if check:
            return _check(finding, advice, as_json)
        text = codec.dumps(advice, indent=2) + "\n" if as_json else formats.text(advice, form)
    sys.stdout.write(text)
    return INCONCLUSIVE if finding.outcome == "inconclusive" else 0


def _check(finding: Finding, advice: Advice, as_json: bool) -> int:
    here = installed.current(affected.names(finding, advice))
    found = affected.check(finding, advice, here.versions, os.environ)
    word, status = _STATES[found.state]
    if as_json:
        report = {"python": here.python, "chosen_by": here.chosen_by, **asdict(found)}
        sys.stdout.write(codec.dumps({**asdict(advice), "check": report}, indent=2) + "\n")
        return status
    terminal.out(word, *(f"  {fact.text}" for fact in found.facts), f"Looked at {here.python} ({here.chosen_by}).")
    if found.state == "affected":
        terminal.out(
            *(f"Why: {reason}" for reason in advice.reasons), *([f"Pin: {advice.line}"] if advice.line else [])
        )
    if advice.proof and not advice.proved:
        terminal.out(f"Note: The pin is not proved: {advice.proof}.")
    terminal.out(*(f"Note: {caution}" for caution in advice.cautions))
    return status
