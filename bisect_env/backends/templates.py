"""Renders the Dockerfiles in images/. Every value passes a filter that keeps it one piece of text."""

import functools
import json
import re
import shlex
import unicodedata
from typing import TYPE_CHECKING, Any

from bisect_env.errors import UsageError
from bisect_env.host import bundled
from bisect_env.supply.sources import Sources

if TYPE_CHECKING:
    import jinja2


def render(name: str, **values: Any) -> str:
    text = _templates().get_template(f"{name}.Dockerfile.j2").render(values)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def network_files(sources: Sources) -> dict[str, bytes]:
    """The host's CA bundle for a build's context, without any private key that is among its certificates."""
    if not sources.ca_bundle:
        return {}
    keys = rb"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----\n?"
    return {"ca.pem": re.sub(keys, b"", sources.ca_bundle.read_bytes())}


@functools.cache
def _templates() -> "jinja2.Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(bundled.IMAGES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_one_line,
    )
    templates.filters |= {"words": shlex.join, "quoted": _quoted, "exec": json.dumps}
    return templates


def _one_line(value: object) -> object:
    if any(unicodedata.category(each) in ("Cc", "Cs", "Zl", "Zp") for each in str(value)):
        raise UsageError(f"{str(value)[:80]!r} cannot stand in a Dockerfile, as it holds a control character")
    return value


def _quoted(text: str) -> str:
    """Quotes text for ENV and ARG, in which Docker would otherwise expand variables."""
    return '"' + re.sub(r'([\\"$])', r"\\\1", text) + '"'
