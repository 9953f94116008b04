"""The user's own files on their way into a results folder."""

import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bisect_env.model.record import Case, Record
from bisect_env.report.privacy import secrets
from bisect_env.report.privacy.scrubbing import Scrubber

_LARGEST_TEXT = 4 << 20
"""Beyond this a file is searched for the known secrets alone: the patterns take a second for each few megabytes."""
_NOT_CODE = re.compile(r"""(?s)\"{3}.*?\"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*'|#[^\n]*""")
_LOGINS = re.compile(r"(?:^|/)(?:[._]netrc|\.pypirc|\.git-credentials|\.env|id_(?:rsa|ed25519|ecdsa))$")


def fitted(scrub: Scrubber, record: Record) -> Scrubber:
    """Knows the secrets among the probe's arguments, and spares the names of its packages, files and variables."""
    probe = record.case.probe
    packages = {name for trial in record.trials for name in trial.setup.lock.versions}
    code = _NOT_CODE.sub("", probe.files[probe.script].read_text(errors="replace")) if probe.script else ""
    words = [*packages, *re.findall(r"\w+", code), *re.findall(r"[A-Za-z0-9]+", " ".join([*probe.files, *packages]))]
    found = secrets.among_words([*probe.command, *probe.args]) | secrets.named(probe.secrets)
    return replace(scrub, secrets=scrub.secrets | found).sparing(words)


def copy_probe(case: Case, into: Path, scrub: Scrubber) -> Case:
    """Returns the case as it is recorded: with names in place of this machine's paths, and what had to be changed."""
    probe, altered, withheld = case.probe, [], []
    for name, source in probe.files.items():
        if name in probe.shared:
            continue
        content = source.read_bytes()
        public = (
            None if _LOGINS.search(name) else cleaned(content, scrub, scrub if name == probe.script else scrub.code)
        )
        if public is None:
            withheld.append(name)
            continue
        if public != content:
            altered.append(name)
        (into / name).parent.mkdir(parents=True, exist_ok=True)
        (into / name).write_bytes(public)
        shutil.copymode(source, into / name)
    recorded = replace(probe, files={name: Path(name) for name in probe.files}, places={})
    return replace(case, probe=recorded, altered=tuple(altered), withheld=tuple(withheld))


def cleaned(content: bytes, scrub: Scrubber, clean: Callable[[str], str]) -> bytes | None:
    """None for what holds a secret and cannot be edited."""
    if len(content) > _LARGEST_TEXT or b"\0" in content:
        return None if scrub.finds_a_secret(content) else content
    return clean(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
