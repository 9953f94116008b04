"""What a bundle shows of `explain`: the shortest script, the first difference, the patch and the commit."""

import re
from collections.abc import Iterator
from dataclasses import replace

from bisect_env.compare.wording import describe
from bisect_env.model.finding import Code, Divergence
from bisect_env.report import phrases
from bisect_env.report.bundle import markdown
from bisect_env.report.bundle.disclosure import OUTPUTS, WHEELS
from bisect_env.report.bundle.fault import SavedFault
from bisect_env.settings.catalog import Catalog
from bisect_env.trials import saved

PATCH, SCRIPT = "take-back.patch", "shortest.py"
_LONGEST_SHOWN = 6000
_FORM = r"(?:None|an array of shape \([\w, ]*\))"
_TELLS_NO_VALUE = re.compile(rf"is {_FORM}, not {_FORM}|has [\w (),.+-]+")


def files(fault: SavedFault, catalog: Catalog) -> dict[str, str]:
    """A patch from which the scanner would take something is left out, since it would no longer apply."""
    code = _fit(fault, catalog)
    texts = {PATCH: saved.text(fault.results, code.patch), SCRIPT: saved.text(fault.results, code.script)}
    scanned = {name: fault.disclosure.scanned(text, "repro.py") for name, text in texts.items() if text}
    return {name: text for name, text in scanned.items() if name != PATCH or text == texts[PATCH]}


def paragraphs(fault: SavedFault, catalog: Catalog) -> Iterator[str]:
    code, texts, disclosure = _fit(fault, catalog), files(fault, catalog), fault.disclosure
    if SCRIPT in texts:
        called = ", in what `probe()` returns" if fault.case.probe.is_function else ""
        yield f"The shortest script that was seen to show it{called}:"
        yield _listing(texts, SCRIPT, "python")
        if code.script_shows:
            yield markdown.log(disclosure.quote(describe(disclosure.label(code.script_shows))), 1000)
    if lines := phrases.code(replace(code, limits=())):
        yield "Comparing the calls of the two sides, and running mixtures of their code, gave this:"
        yield markdown.log(disclosure.quote("\n".join(lines)), 3000)
    if PATCH in texts:
        yield "With this patch the bad side gives the good side's result. It only takes the change back:"
        yield _listing(texts, PATCH, "diff")


def _listing(texts: dict[str, str], name: str, language: str) -> str:
    fits = len(texts[name]) <= _LONGEST_SHOWN
    return markdown.block(texts[name], language) if fits else f"See {markdown.code(name)} in the attached bundle."


def _fit(fault: SavedFault, catalog: Catalog) -> Code:
    """A package's code goes out only if that package is known to be public, or the user's wheels are included."""
    code = (fault.boundary.code if fault.boundary else fault.finding.code) or Code()
    if code.first_divergence and not fault.disclosure.has(OUTPUTS):
        code = replace(code, first_divergence=_without_values(code.first_divergence))
    names = [each.name for each in fault.blamed]
    is_known = all(catalog.vendor_of(name) or name in catalog.tags for name in names)
    is_own = any(side.local_packages or any(each.url for each in side.lock.packages) for side in fault.sides)
    if fault.disclosure.has(WHEELS) or (not is_own and (is_known or not fault.case.own_index)):
        return code
    return Code(script=code.script, script_shows=code.script_shows)


def _without_values(first: Divergence) -> Divergence:
    """An argument's text or number, a dict's key and a layer's name may all come from the user's data."""
    name, _, what = first.what.removeprefix("`").partition("` ")
    what = what if _TELLS_NO_VALUE.fullmatch(what) else "differs"
    return replace(
        first, what=f"`{name.partition('[')[0]}` {what}", layer=first.layer and first.layer.partition(" ")[0]
    )
