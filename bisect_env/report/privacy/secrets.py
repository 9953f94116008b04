"""What counts as a secret, and which ones this machine and this command hold."""

import base64
import contextlib
import html
import json
import netrc
import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from bisect_env.model.axis import kind_named
from bisect_env.settings.schema import Settings

KNOWN_FORMATS = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:hf|gh[pousr])_(?=[a-z]*[A-Z0-9])[A-Za-z0-9]{14,}|github_pat_\w{20,}"
    r"|glpat-[\w-]{16,}"
    r"|pypi-AgE[\w-]{20,}|sk-(?=[\w-]*\d)[\w-]{14,}|xox[abprs]-[\w-]{10,}|(?:AKIA|ASIA)[0-9A-Z]{16}\b|AIza[\w-]{35}"
    r"|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w+/=\s\\:,-]*?-----END [A-Z ]*PRIVATE KEY-----"
)
"""Tokens that their issuers have made easy to spot."""
_SECRET_NAME = re.compile(
    r"(?i)(?:^|[_.-])(?:\w*(?:secrets?|passw(?:or)?d|apikey)|(?:auth|access|api)?token|pass(?:phrase)?|pat|auth|key"
    r"|credentials?|cookie)(?:$|[_.-](?:id|value|\d+)$)"
    r"|(?:^|[_.-])(?:secret|passw(?:or)?d|token(?![_.-](?:type|ids?|len|length|limit|pattern)))[_.-]"
)
_NOT_SECRET_NAME = re.compile(r"(?i)(?:^|[_-])(?:pad|eos|bos|unk|sep|cls|mask|start|end|stop|sort|rng|prng)[_-]")
_REVISION_NAME = re.compile(r"(?i)rev|commit|sha|hash|version|seed|device|digest")
_SHORTEST = 4


def is_secret(name: str, value: str) -> bool:
    """By its name, unless it is a switch, a count or a path; or by its looks."""
    if _SECRET_NAME.search(name) and not _NOT_SECRET_NAME.search(name):
        plain = value.lower() in ("true", "false", "none", "null") or (value.isdigit() and len(value) < 6)
        return len(value) >= _SHORTEST and not plain and not os.path.exists(value)
    if KNOWN_FORMATS.fullmatch(value):
        return True
    return bool(re.fullmatch(r"[\w+=-]+", value)) and _is_random(value) and not _REVISION_NAME.search(name)


def _is_random(value: str) -> bool:
    """A long stretch in which letters and digits keep alternating, as no word and no number does."""
    stretches = re.findall(r"[A-Za-z0-9]{16,}", value.replace("-", "") if value.count("-") == 4 else value)
    return any(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", each)) >= 4 for each in stretches)


def known(settings: Settings, addresses: Iterable[str]) -> set[str]:
    """Every secret in the settings, this process's variables, netrc and `addresses`."""
    found = {value for name, value in _assignments(settings) if is_secret(name, value)} | in_command(
        [settings.cmd or ""]
    )
    # Among the host's many variables, one that only looks random is more often an id than a token.
    found |= {value for name, value in os.environ.items() if _SECRET_NAME.search(name) and is_secret(name, value)}
    found |= set(_netrc_passwords())
    for text in (*addresses, *settings.with_, *settings.axis, *settings.env.values(), *os.environ.values()):
        found |= set(_in_addresses(text))
    return {each for each in found if len(each) >= _SHORTEST}


def in_command(words: Iterable[str]) -> set[str]:
    """Finds the secrets that a command line gives as `--token X`, `--token=X` or `TOKEN=X`."""
    pairs = re.findall(r"""(?:--([\w-]+)[= ]|\b(\w+)=)['"]?([^\s'"-][^\s'"]*)""", " ".join(words))
    return {
        value for flag, name, value in pairs if _SECRET_NAME.search(flag or name) and is_secret(flag or name, value)
    }


def values_of(variables: Iterable[str]) -> set[str]:
    return {value for name in variables if len(value := os.environ.get(name, "")) >= 8}


def spellings(secret: str) -> set[str]:
    """As logs, JSON, addresses and pages would write it."""
    escaped = json.dumps(secret)[1:-1], ascii(secret)[1:-1], repr(secret)[1:-1], html.escape(secret)
    return {secret, *escaped, quote(secret, safe="", errors="replace")}


def _assignments(settings: Settings) -> Iterator[tuple[str, str]]:
    yield from settings.env.items()
    yield from ((name, value) for name, value in settings.param.items() if isinstance(value, str))
    yield from (text.partition("=")[::2] for text in settings.try_)
    for name, _, values in (text.partition("=") for text in settings.axis if kind_named(text) == "variable"):
        yield from ((name[4:], value) for value in values.split(","))


def _in_addresses(text: str) -> Iterator[str]:
    for login in re.findall(r"(?<=://)([^/\s]+)@", text):
        user, colon, password = login.partition(":")
        # With no password, the name is the token; but `git` in git@host is none.
        yield from (password, unquote(password)) if password else (user,) if len(user) >= 12 else ()
        if colon:
            yield base64.b64encode(os.fsencode(unquote(login))).decode()
    for address in re.findall(r"\w://\S+", text):
        pairs = re.findall(r"[?&]([\w.-]+)=([^&#]+)", address)
        yield from (value for name, value in pairs if is_secret(name, value))


def _netrc_passwords() -> Iterator[str]:
    """The installers log in with these."""
    with contextlib.suppress(OSError, netrc.NetrcParseError, UnicodeDecodeError):
        for login, _, password in netrc.netrc(os.environ.get("NETRC") or os.path.expanduser("~/.netrc")).hosts.values():
            if password:
                yield from (password, base64.b64encode(f"{login}:{password}".encode()).decode())
