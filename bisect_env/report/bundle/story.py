"""What happened, for a maintainer: the claim, why it is believed, and what speaks against calling it a bug."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from bisect_env.compare.wording import describe
from bisect_env.model.finding import Boundary, Change
from bisect_env.report import phrases
from bisect_env.report.bundle import markdown
from bisect_env.report.bundle.dossier import Dossier, Half
from bisect_env.report.bundle.markdown import listed, span, word
from bisect_env.report.bundle.script.check import Check
from bisect_env.report.pinning import advice
from bisect_env.settings.catalog import Catalog

_REPOSITORY = re.compile(r"https://git(hub|lab)\.com/[\w.-]+/[\w.-]+")


def symptom(dossier: Dossier) -> str:
    boundary = dossier.boundary
    if boundary and boundary.stream_changed:
        return "other random numbers"
    if dossier.exhibit.symptom == "values" and boundary and boundary.direction == "changed":
        return "different values"
    if dossier.exhibit.symptom == "exit":  # the reader knows of no probe
        return "a failing test" if boundary and boundary.tests else "a failing check"
    return phrases.symptom(dossier.finding, dossier.exhibit.symptom)


def release(dossier: Dossier, side: str) -> str:
    """The accused, as a side has them. That may be further out than the culprit's step, if no such pair was run."""
    is_before = (side == "good") != bool(dossier.boundary and dossier.boundary.direction == "fixed")
    half = dossier.good if side == "good" and dossier.good else dossier.bad
    ends = ((each.name, each.before if is_before else each.after) for each in dossier.accused[:3])
    return " and ".join(
        f"{name} {half.versions.get(name, version)}" if version else f"no {name}" for name, version in ends
    )


def title(dossier: Dossier) -> str:
    """Plain text."""
    difference, raised = dossier.exhibit.difference, next((r for e in dossier.bad.runs if (r := e.run.raised)), None)
    about = raised.type if raised else difference.output if difference and difference.output != "stdout" else ""
    what = symptom(dossier)[0].upper() + symptom(dossier)[1:]
    what += f" ({about[:60]})" if about not in ("", "result") and not dossier.source.headline else ""
    bad, good = release(dossier, "bad"), release(dossier, "good")
    where = f"in {bad}, {'gone' if dossier.boundary and dossier.boundary.direction == 'fixed' else 'not'} in {good}"
    subject = f": {dossier.source.headline}" if dossier.source.headline else ""
    return f"{what} {where if dossier.boundary else f'in every tested version, such as {bad}'}{subject}"[:250]


def differences(dossier: Dossier) -> list[Change]:
    """From the good side to the bad, in packages, Python, libraries and variables."""
    if dossier.good is None:
        return []

    def parts(half: Half) -> dict[str, str]:
        lock = half.lock
        image = {"image": lock.system.image} if lock.system.image else {}
        libraries = lock.libraries if lock.system.conda else {}
        addresses = {each.name: each.url for each in lock.packages if each.url}
        return {**half.side.launches[0].env, **libraries, **lock.versions, **addresses, **image, "python": lock.python}

    good, bad = parts(dossier.good), parts(dossier.bad)
    return [
        Change(name, good.get(name), bad.get(name)) for name in sorted(good | bad) if good.get(name) != bad.get(name)
    ]


def current(dossier: Dossier) -> str:
    difference, boundary = dossier.exhibit.difference, dossier.boundary
    said = describe(difference) if difference else boundary.detail if boundary else dossier.finding.reason
    return markdown.paragraphs([f"With {word(release(dossier, 'bad'))}:", markdown.log(str(said), 1000)])


def expected(dossier: Dossier, check: Check) -> str:
    good = f", as with {word(release(dossier, 'good'))}" if dossier.good else ""
    legs = [span(each.leg.label) for each in dossier.bad.runs]
    if check.against == "reference":
        return f"The result should agree with `reference()` in the script{good}, so the bad side is the wrong one."
    if check.against == "twin":
        return f"The results of {legs[check.leg]} and {legs[check.twin]} should agree{good}. {_arbiter(dossier, check)}"
    if check.against == "repeat":
        return f"Fresh processes should give the same result{good}."
    if check.against == "limit":
        return f"The measured value should not meet {span(check.condition)}{good}."
    if check.against == "ending":
        return f"It should end without {symptom(dossier)}{good}."
    if dossier.good is None or dossier.settings.get("baseline"):
        return f"The result should agree with what another machine gave{good}."
    labelled = dossier.boundary and dossier.boundary.direction != "changed"
    why = "That is right by the reporter's word" if labelled else "Nothing says which side is right"
    return f"The result should stay the same{good}. {why}: there is no independent reference."


def _arbiter(dossier: Dossier, check: Check) -> str:
    """Which of two legs is wrong, where the script has a reference."""
    runs = [dossier.bad.runs[at] for at in (check.leg, check.twin)]
    if check.reader == "whole" and all(each.output(check.name, "reference") for each in runs):
        pairs = [(each.value(check.name), each.value(check.name, "reference")) for each in runs]
        wrong = [each for each, pair in zip(runs, pairs, strict=True) if check.tolerance.excess(*pair) > 1]
        if len(wrong) == 1:
            return f"By `reference()`, {span(wrong[0].leg.label)} is the wrong one."
    return "Nothing here says which is right."


def description(dossier: Dossier, check: Check, catalog: Catalog, on_numbers: str, form: str) -> str:
    """Less what `form` asks for in a place of its own."""
    cautions = [f"> **Note:** {text}" for text in _cautions(dossier, catalog, on_numbers)]
    warnings = dossier.boundary.new_warnings if dossier.boundary else ()
    return markdown.paragraphs([
        _lead(dossier),
        *cautions,
        None if "{current}" in form else current(dossier),
        None if "{expected}" in form else expected(dossier, check),
        "Only the bad side prints:\n\n" + markdown.log("\n".join(warnings), 2000) if warnings else None,
        markdown.bullets(_findings(dossier, catalog)),
    ])  # fmt: skip


def _lead(dossier: Dossier) -> str:
    shows = f"The script below shows {symptom(dossier)} with **{word(release(dossier, 'bad'))}**"
    if dossier.good is None:
        return f"{shows}, and with every other version that was tested."
    moved = differences(dossier)
    others = [each for each in moved if each.name not in {one.name.removeprefix("env:") for one in dossier.accused}]
    rest = "The two environments differ in nothing else."
    if others and len(moved) > 1:
        named = listed(span(f"{each.name} {each.before or 'absent'} -> {each.after or 'absent'}") for each in others)
        searched = dossier.boundary and dossier.boundary.culprits and not dossier.bad.lock.system.prebuilt
        doubt = "" if searched else ", and were not ruled out"
        rest = f"From the good environment to the bad, these differ too{doubt}: {named}."
    return f"{shows}, and not with **{word(release(dossier, 'good'))}**. {rest}"


def _cautions(dossier: Dossier, catalog: Catalog, on_numbers: str) -> Iterator[str]:
    boundary, exhibit = dossier.boundary, dossier.exhibit
    for change in dossier.accused if boundary else ():
        for meant in catalog.deliberate:
            is_its = {change.name, catalog.framework_of(change.name)} & set(meant.packages)
            fits = dossier.finding.device.kind in meant.devices and exhibit.symptom in meant.symptoms
            if is_its and fits and meant.lies_between(change.before, change.after):
                source = f" (Source: {meant.source}.)" if meant.source else ""
                where = f"{word(change.name)} {meant.version}"
                yield f"{where} made a deliberate change, which may be all that this is: {meant.what}{source}"
    if boundary and boundary.stream_changed:
        yield "The same seed gives other random numbers on the two sides, so different values need not be wrong ones."
    if on_numbers and exhibit.difference and exhibit.difference.rel_error is not None:
        yield f"{on_numbers} The relative difference here is {exhibit.difference.rel_error:.2g}."
    if boundary and (not boundary.finished or dossier.finding.outcome == "inconclusive"):
        yield f"The search was inconclusive, and this is the narrowest range known: {span(dossier.finding.reason)}"


def _findings(dossier: Dossier, catalog: Catalog) -> Iterator[str]:
    boundary, finding = dossier.boundary, dossier.finding
    if boundary:
        yield from _bisection(dossier, boundary)
        yield from (link for each in boundary.culprits or dossier.accused if (link := _link(dossier, each, catalog)))
    axis, held = (boundary.axis, boundary.held) if boundary else (dossier.accused[0].name, None)
    line = [each for each in finding.versions if each.axis == axis and held in (None, each.held)]
    for status, words in (("bad", "Seen"), ("good", "Not seen")):
        values = [word(each.value) for each in line if each.status == status]
        if len(values) > bool(boundary):  # the boundary's own have been named
            yield f"{words} with {word(axis)} {listed(values[::-1])}."
    tried = boundary.tried if boundary else finding.tried
    for answer, words in (("cured", "Goes away with"), ("still-bad", "Does not go away with")):
        if names := [span(name) for name, given in tried.items() if given == answer]:
            yield f"{words} {listed(names)}."
    if pin := advice.advise(finding).line:
        yield f"Workaround: {span(pin)}."


def _bisection(dossier: Dossier, boundary: Boundary) -> Iterator[str]:
    before, after = boundary.hits_before, boundary.hits_after
    yield (
        f"Found by bisecting {word(boundary.axis)}: it showed in {before.hits} of {before.runs} runs with "
        f"{word(boundary.before)} and in {after.hits} of {after.runs} with {word(boundary.after)}."
    )
    if boundary.culprits and boundary.axis.removeprefix("env:") not in {each.name for each in boundary.culprits}:
        named = listed(word(each.name) for each in boundary.culprits)
        yield f"Swapping dependencies between those two put it down to {named}."
    for group in boundary.coupled:
        yield f"{listed(map(word, group))} could not be separated, so any of them may be the cause."
    if between := [word(value) for each in boundary.culprits for value in each.untestable] or [
        *map(word, (*boundary.untestable, *boundary.untested))
    ]:
        yield f"In between and not tested, so the change may be in any of them: {listed(between)}."
    if boundary.tests:
        yield f"Tests whose result changes: {listed(map(span, boundary.tests))}."
    for other in dossier.finding.boundaries:
        if other is not boundary and (other.axis, other.held) == (boundary.axis, boundary.held):
            ends = f"{word(other.before)} to {word(other.after)}"
            yield f"The same script also changes from {word(other.axis)} {ends} ({other.symptom}, {other.direction})."


def _link(dossier: Dossier, change: Change, catalog: Catalog) -> str | None:
    address = _REPOSITORY.fullmatch(dossier.case.repositories.get(change.name, ""))
    ends = [(end or "").partition("+")[0] for end in (change.before, change.after)]
    if not address or ends[0] == ends[1] or not all(re.fullmatch(r"\d[\w.!]*", end) for end in ends):
        return None
    ends.sort(key=lambda end: [int(part) for part in re.findall(r"\d+", end)[:3]])

    def link(tag: str) -> str:
        pair = "...".join(quote(tag.replace("{version}", end)) for end in ends)
        return f"{address[0]}{'/-' * (address[1] == 'lab')}/compare/{pair}"

    known = catalog.tags.get(catalog.framework_of(change.name) or change.name)
    links = link(known) if known else f"{link('v{version}')} or, if its tags have no v, {link('{version}')}"
    return f"What changed in {word(change.name)}: {links}"
