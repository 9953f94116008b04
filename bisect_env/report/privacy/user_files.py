"""Copies the probe's files, and those that it wrote, into a results folder without what is private."""

import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bisect_env.compare.numbers import Array, pieces
from bisect_env.host.textfile import skim
from bisect_env.model.record import Case, Record
from bisect_env.report.privacy.scrubbing import Scrubber
from bisect_env.secrets import known

_LARGEST_TEXT = 4 << 20
"""Beyond this a file is searched for the known secrets alone: the patterns take a second for each few megabytes."""
_OVERLAP = 8192
"""Held back from each piece of a big file, so that a secret on the seam is found."""
_NOT_CODE = re.compile(r"""(?s)\"{3}.*?\"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*'|#[^\n]*""")
_LOGINS = re.compile(r"(?:^|/)(?:[._]netrc|\.pypirc|\.git-credentials|\.env|id_(?:rsa|ed25519|ecdsa))$")


def scrubber_for(scrub: Scrubber, record: Record) -> Scrubber:
    """Adds the secrets in the probe's arguments. Spares its packages, files, identifiers and public indexes."""
    probe = record.case.probe
    packages = {name for trial in record.trials for name in trial.setup.lock.versions}
    code = _NOT_CODE.sub("", skim(probe.files[probe.script])) if probe.script else ""
    words = [*packages, *re.findall(r"\w+", code), *re.findall(r"[A-Za-z0-9]+", " ".join([*probe.files, *packages]))]
    found = known.in_command([*probe.command, *probe.args]) | known.values_of(probe.secrets)
    vendors = [trial.setup.lock.vendor for trial in record.trials]
    public = {*record.case.indexes, *(url for each in vendors for url in (*each.indexes, *each.find_links))}
    places = {place: word for place, word in scrub.places.items() if not any(url.startswith(place) for url in public)}
    return replace(scrub, secrets=scrub.secrets | found, places=places).sparing(words)


def copy_probe(case: Case, into: Path, scrub: Scrubber) -> Case:
    """Returns the case as it is recorded: with names in place of this machine's paths, and what had to be changed."""
    probe, altered, withheld = case.probe, [], []
    for name, source in probe.files.items():
        if name in probe.shared:
            continue
        content = source.read_bytes()
        public = _public(name, content, scrub, is_script=name == probe.script)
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


def copy_written(content: Array, path: Path, scrub: Scrubber) -> None:
    """A file of --output, as bytes. One that is no short text keeps its length, and is never held whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if content.size <= _LARGEST_TEXT and content.all():
        path.write_bytes(edited(content.tobytes(), scrub))
        return
    with path.open("wb") as stream:
        held = b""
        for piece in pieces(content):
            held = scrub.masked(held + piece.tobytes())
            stream.write(held[:-_OVERLAP])
            held = held[-_OVERLAP:]
        stream.write(held)


def edited(content: bytes, clean: Callable[[str], str]) -> bytes:
    return clean(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _public(name: str, content: bytes, scrub: Scrubber, *, is_script: bool) -> bytes | None:
    """None for a login file, and for data that holds a secret and cannot be edited."""
    if _LOGINS.search(name):
        return None
    if len(content) > _LARGEST_TEXT or b"\0" in content:
        return None if scrub.finds_a_secret(content) else content
    return edited(content, scrub if is_script else scrub.code)
