"""Fills a page's template. Whatever is put in stays text."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bisect_env.report.phrases import visible

if TYPE_CHECKING:
    import jinja2

PAGE = "report.html"
MARK = '<meta name="generator" content="bisect-env">'


def render(template: str, **given: Any) -> str:
    return visible(_environment().get_template(f"{template}.html.j2").render(given))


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
