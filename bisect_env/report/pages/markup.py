"""Fills a page's template. Whatever is put in stays text."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jinja2

PAGE = "report.html"
MARK = '<meta name="generator" content="bisect-env">'


def render(template: str, **given: Any) -> str:
    text = _environment().get_template(f"{template}.html.j2").render(given)
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def bears(path: Path, mark: str) -> bool:
    """Whether a file starts as ours do, so that replacing it loses nothing."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return mark.encode() in stream.read(400)


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
