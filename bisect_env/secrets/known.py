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

from bisect_env.host.textfile import skim
from bisect_env.model.axis import kind_named
from bisect_env.model.probe import Probe
from bisect_env.secrets import scanner
from bisect_env.settings.schema import Settings

REDACTED = "[redacted]"
_SECRET_NAME = re.compile(
    r"(?i)(?:^|[_.-])(?:\w*(?:secrets?|passw(?:or)?d|apikey)|(?:auth|access|api)?token|pass(?:phrase)?|pwd|pat|auth|key"
    r"|credentials?|cookie)(?:$|[_.-](?:id|value|\d+)$)"
    r"|(?:^|[_.-])(?:secret|passw(?:or)?d|token(?![_.-](?:type|ids?|len|length|limit|pattern)))[_.-]"
)
_NOT_SECRET_NAME = re.compile(r"(?i)(?:^|[_-])(?:pad|eos|bos|unk|sep|cls|mask|start|end|stop|sort|rng|prng)[_-]")
_REVISION_NAME = re.compile(r"(?i)rev|commit|sha|hash|version|seed|device|digest")
_ANY_KEY = re.compile(r"(?i)(?<!api)(?<!secret)(?<!access)(?<!private)(?:^|[_.-])key$")
_SHORTEST = 4
_MOST_SCANNED, _LARGEST_SCANNED = 200, 1 << 16


def is_trivial(value: str) -> bool:
    """A switch's state or a short number, which can hardly be private."""
    if value.lower() in ("", "true", "false", "on", "off", "yes", "no", "none", "null"):
        return True
    numbers = re.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|\d{1,4}(?:[,x]\d{1,4})+", value)
    return bool(numbers) and (not value.isdigit() or len(value.rstrip("0")) < 6)


def is_secret(name: str, value: str) -> bool:
    """By its name, unless it is a switch, a count, a path or the key of a table; or by its looks."""
    if len(value) < _SHORTEST or is_trivial(value) or os.path.exists(value):
        return False
    if _SECRET_NAME.search(name) and not _NOT_SECRET_NAME.search(name):
        return not (_ANY_KEY.search(name) and scanner.is_a_word(value))
    is_a_revision = _REVISION_NAME.search(name) or re.search(r"@[0-9a-f]{40}\b", value)
    return bool(scanner.secrets(value, "")) or (scanner.is_random(value) and not is_a_revision)


def known(settings: Settings, addresses: Iterable[str]) -> set[str]:
    """Every secret in the settings, this process's variables, netrc and `addresses`."""
    found = _in_settings(settings) | {value for name, value in _varied(settings) if is_secret(name, value)}
    # Among the host's many variables, one that only looks random is more often an id than a token.
    found |= {value for name, value in os.environ.items() if _SECRET_NAME.search(name) and is_secret(name, value)}
    found |= set(_netrc_passwords())
    for text in (*addresses, *settings.with_, *settings.axis, *os.environ.values()):
        found |= set(_in_addresses(text))
    return {each for each in found if len(each) >= _SHORTEST}


def given_to(probe: Probe, settings: Settings) -> frozenset[str]:
    """Finds the secrets that a probe could print: those in its settings, its arguments and its small files.

    They are overwritten before runs are compared, so none is given that could also be a word or a number of a result.
    """
    found = _in_settings(settings) | in_command([*probe.command, *probe.args])
    likeliest_first = sorted(
        probe.files, key=lambda name: (name != probe.script, name.count("/"), name.endswith(".py"))
    )
    for name in likeliest_first[:_MOST_SCANNED]:
        if probe.files[name].stat().st_size <= _LARGEST_SCANNED:
            text = skim(probe.files[name])
            found |= {*scanner.secrets(text, name), *_in_addresses(text)}
    telling = (each for each in found if len(each) >= 8 and not re.fullmatch(r"[a-z_]+|[-+\d.e]+", each))
    return frozenset(line for each in telling for line in (each, *each.splitlines()) if len(line) >= 8)


def in_command(words: Iterable[str]) -> set[str]:
    """Finds the secrets that a command line gives as `--token X`, `--token=X` or `TOKEN=X`, or that look like one."""
    text = " ".join(words)
    found = re.findall(r"""(?:--([\w-]+)[= ]|\b(\w+)=)?['"]?(?<![^\s'"=])([^\s'"-][^\s'"]*)""", text)
    return {value for flag, name, value in found if is_secret(flag or name, value)} | set(_in_addresses(text))


def values_of(variables: Iterable[str]) -> set[str]:
    return {value for name in variables if len(value := os.environ.get(name, "")) >= 8}


def spellings(secret: str) -> set[str]:
    """As logs, JSON, addresses and pages would write it."""
    escaped = json.dumps(secret)[1:-1], ascii(secret)[1:-1], repr(secret)[1:-1], html.escape(secret)
    return {secret, *escaped, quote(secret, safe="", errors="replace")}


def _in_settings(settings: Settings) -> set[str]:
    given = [
        *settings.env.items(),
        *((name, value) for name, value in settings.param.items() if isinstance(value, str)),
    ]
    found = {value for name, value in given if is_secret(name, value)} | in_command([settings.cmd or ""])
    return found.union(*({*_in_addresses(value), *scanner.secrets(value, "")} for _, value in given))


def _varied(settings: Settings) -> Iterator[tuple[str, str]]:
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
