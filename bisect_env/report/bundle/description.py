"""A fault in words for a maintainer: the claim, why it is believed, and what speaks against calling it a bug."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from bisect_env.compare.wording import describe
from bisect_env.model.axis import subject_of
from bisect_env.model.finding import Boundary, Change
from bisect_env.report import phrases
from bisect_env.report.bundle import explanation, markdown
from bisect_env.report.bundle.fault import SavedFault, SavedSide
from bisect_env.report.bundle.markdown import code, listed, word
from bisect_env.report.bundle.repro.check import Check
from bisect_env.report.pinning.advice import advise
from bisect_env.settings.catalog import Catalog

_REPOSITORY = re.compile(r"https://(github|gitlab)\.com/[\w.-]+/[\w.-]+")


def symptom(fault: SavedFault) -> str:
    boundary = fault.boundary
    if boundary and boundary.stream_changed:
        return "other random numbers"
    if fault.reproduction.symptom == "values" and boundary and boundary.direction == "changed":
        return "different values"
    if fault.reproduction.symptom == "exit":  # the reader knows of no probe
        return "a failing test" if boundary and boundary.tests else "a failing check"
    return phrases.symptom(fault.finding, fault.reproduction.symptom)


def release(fault: SavedFault, side: SavedSide) -> str:
    """Names a side as "dep 1.2", by its own version, which may lie further out than the culprit's step."""
    is_older = side is (fault.bad if fault.is_a_fix else fault.good)
    names = []
    for change in fault.blamed[:3]:
        version = change.before if is_older else change.after
        names.append(f"{change.name} {side.versions.get(change.name, version)}" if version else f"no {change.name}")
    return " and ".join(names)


def title(fault: SavedFault) -> str:
    """Plain text."""
    what, bad = symptom(fault)[0].upper() + symptom(fault)[1:], release(fault, fault.bad)
    if fault.good:
        where = f"in {bad}, {'gone' if fault.is_a_fix else 'not'} in {release(fault, fault.good)}"
    else:
        where = f"in every tested version, such as {bad}"
    if fault.source.headline:
        return f"{what} {where}: {fault.source.headline}"[:250]
    subject = _subject(fault)
    return (f"{what} ({subject[:60]}) {where}" if subject else f"{what} {where}")[:250]


def _subject(fault: SavedFault) -> str | None:
    """The exception, or the output that differs if the probe named it."""
    if raised := next(filter(None, (run.record.raised for run in fault.bad.runs)), None):
        return raised.type
    difference = fault.reproduction.difference
    name = (difference.name or difference.output) if difference else None
    return None if name in ("stdout", "stderr", "script", "result") else name


def fails_and_passes(fault: SavedFault) -> str:
    """Plain text, for the top of repro.py."""
    passes = f" and passes with {release(fault, fault.good)}" if fault.good else ""
    return f"Fails with {release(fault, fault.bad)} ({symptom(fault)}){passes}."


def differences(fault: SavedFault) -> list[Change]:
    """Lists what changes from the good side to the bad, in packages, Python, libraries and variables."""
    if fault.good is None:
        return []
    good, bad = _ingredients(fault.good), _ingredients(fault.bad)
    return [
        Change(name, good.get(name), bad.get(name)) for name in sorted(good | bad) if good.get(name) != bad.get(name)
    ]


def _ingredients(side: SavedSide) -> dict[str, str]:
    lock = side.lock
    image = {"image": lock.system.image} if lock.system.image else {}
    libraries = lock.libraries if lock.system.conda else {}
    addresses = {each.name: each.url for each in lock.packages if each.url}
    return {**side.launches[0].env, **libraries, **lock.versions, **addresses, **image, "python": lock.python}


def current(fault: SavedFault) -> str:
    """The form's "current behaviour"."""
    if fault.reproduction.difference:
        seen = describe(fault.reproduction.difference)
    else:
        seen = fault.boundary.detail if fault.boundary else str(fault.finding.reason)
    return markdown.paragraphs(
        [f"With {word(release(fault, fault.bad))}:", markdown.log(fault.disclosure.quote(seen), 1000), *_moved(fault)]
    )


def _moved(fault: SavedFault) -> Iterator[str]:
    """They were measured across the boundary, whose ends may lie further out than the two sides."""
    boundary = fault.boundary
    if boundary and boundary.differences and (fault.reproduction.difference is None or len(boundary.differences) > 1):
        yield f"What moved from {word(boundary.axis)} {word(boundary.before)} to {word(boundary.after)}, largest first:"
        moved = (fault.disclosure.quote(describe(fault.disclosure.label(each))) for each in boundary.differences)
        yield markdown.log("\n".join(line[:300] for line in moved), 8000)


def expected(fault: SavedFault, check: Check) -> str:
    """The form's "expected behaviour"."""
    good = f", as with {word(release(fault, fault.good))}" if fault.good else ""
    if check.against == "reference":
        return f"The result should agree with `reference()` in the script{good}, so the bad side is the wrong one."
    if check.against == "other mode":
        one, other = (code(fault.bad.runs[mode].mode.label) for mode in (check.mode, check.other_mode))
        return f"The results of {one} and {other} should agree{good}. {_which_mode_is_wrong(fault, check)}"
    if check.against == "repeat":
        return f"Fresh processes should give the same result{good}."
    if check.against == "limit":
        return f"The measured value should not meet {code(check.condition)}{good}."
    if check.against == "ending":
        return f"It should end without {symptom(fault)}{good}."
    if fault.good is None or fault.settings.get("baseline"):
        return f"The result should agree with what another machine gave{good}."
    labelled = fault.boundary and fault.boundary.direction != "changed"
    if (
        labelled
        and fault.reproduction.difference
        and fault.reproduction.difference.actual.lstrip("+-").lower() in ("nan", "inf")
    ):
        return f"The result should be finite{good}."
    why = "That is right by the reporter's word" if labelled else "Nothing says which side is right"
    return f"The result should stay the same{good}. {why}: there is no independent reference."


def _which_mode_is_wrong(fault: SavedFault, check: Check) -> str:
    runs, name = [fault.bad.runs[mode] for mode in (check.mode, check.other_mode)], check.name
    if check.reader == "whole" and all(run.output(name, "reference") for run in runs):
        wrong = [run for run in runs if check.tolerance.excess(run.value(name), run.value(name, "reference")) > 1]
        if len(wrong) == 1:
            return f"By `reference()`, {code(wrong[0].mode.label)} is the wrong one."
    return "Nothing here says which is right."


def account(fault: SavedFault, behaviour: Sequence[str], catalog: Catalog, on_numbers: str) -> str:
    """The form's description, with the paragraphs of `behaviour`. `on_numbers` is what the vendor promises."""
    boundary = fault.boundary
    warnings = {"bad": boundary.new_warnings, "good": boundary.gone_warnings} if boundary else {}
    quoted = {side: fault.disclosure.quote("\n".join(lines)) for side, lines in warnings.items() if lines}
    logs = {side: markdown.log(text, 2000) for side, text in quoted.items()}
    return markdown.paragraphs([
        _claim(fault),
        *(f"> **Note:** {text}" for text in _cautions(fault, catalog, on_numbers)),
        *behaviour,
        *explanation.paragraphs(fault, catalog),
        *(f"Only the {side} side prints:\n\n{log}" for side, log in logs.items()),
        markdown.bullets(_findings(fault, catalog)),
    ])  # fmt: skip


def _claim(fault: SavedFault) -> str:
    shows = f"The script below shows {symptom(fault)} with **{word(release(fault, fault.bad))}**"
    if fault.good is None:
        return f"{shows}, and with every other version that was tested."
    changes, blamed = differences(fault), {subject_of(each.name) for each in fault.blamed}
    others = [each for each in changes if each.name not in blamed]
    rest = "The two environments differ in nothing else."
    if others and len(changes) > 1:  # a single change is the blamed one, perhaps under a wheel's name
        named = listed(code(phrases.change(each)) for each in others)
        ruled_out = fault.boundary and fault.boundary.culprits and not fault.bad.lock.system.prebuilt
        doubt = "" if ruled_out else ", and were not ruled out"
        rest = f"From the good environment to the bad, these differ too{doubt}: {named}."
    return f"{shows}, and not with **{word(release(fault, fault.good))}**. {rest}"


def _cautions(fault: SavedFault, catalog: Catalog, on_numbers: str) -> Iterator[str]:
    boundary, difference = fault.boundary, fault.reproduction.difference
    if boundary:
        yield from _deliberate_changes(fault, catalog)
    if boundary and boundary.stream_changed:
        yield "The same seed gives other random numbers on the two sides, so different values need not be wrong ones."
    if on_numbers and difference and difference.rel_error is not None:
        yield f"{on_numbers} The relative difference here is {difference.rel_error:.2g}."
    if boundary and (not boundary.finished or fault.finding.outcome == "inconclusive"):
        yield f"The search was inconclusive, and this is the narrowest range known: {code(fault.finding.reason)}"


def _deliberate_changes(fault: SavedFault, catalog: Catalog) -> Iterator[str]:
    for change in fault.blamed:
        for known in catalog.deliberate:
            same_package = {change.name, catalog.framework_of(change.name)} & set(known.packages)
            fits = fault.finding.device.kind in known.devices and fault.reproduction.symptom in known.symptoms
            if same_package and fits and known.lies_between(change.before, change.after):
                source = f" (Source: {known.source}.)" if known.source else ""
                where = f"{word(change.name)} {known.version}"
                yield f"{where} made a deliberate change, which may be all that this is: {known.what}{source}"


def _findings(fault: SavedFault, catalog: Catalog) -> Iterator[str]:
    boundary, finding = fault.boundary, fault.finding
    if boundary:
        yield from _bisection(fault, boundary)
        yield from filter(None, (_compare_link(fault, change, catalog) for change in fault.blamed))
    axis = boundary.axis if boundary else fault.blamed[0].name
    verdicts = [each for each in finding.versions if each.axis == axis and (not boundary or each.held == boundary.held)]
    already_named = 1 if boundary else 0
    for status, words in (("bad", "Seen"), ("good", "Not seen")):
        values = [word(each.value) for each in reversed(verdicts) if each.status == status]
        if len(values) > already_named:
            yield f"{words} with {word(axis)} {listed(values)}."
    tried = boundary.tried if boundary else finding.tried
    for answer, words in (("cured", "Goes away with"), ("still-bad", "Does not go away with")):
        if names := [name for name, given in tried.items() if given == answer]:
            yield f"{words} {listed(map(code, names if answer == 'cured' else map(fault.disclosure.switch, names)))}."
    if pin := advise(finding).line:
        yield f"Workaround: {code(pin)}."


def _bisection(fault: SavedFault, boundary: Boundary) -> Iterator[str]:
    before, after = boundary.hits_before, boundary.hits_after
    yield (
        f"Found by bisecting {word(boundary.axis)}: it showed in {before.hits} of {before.runs} runs with "
        f"{word(boundary.before)} and in {after.hits} of {after.runs} with {word(boundary.after)}."
    )
    culprits = [each.name for each in boundary.culprits]
    if culprits and subject_of(boundary.axis) not in culprits:
        yield f"Swapping dependencies between those two put it down to {listed(map(word, culprits))}."
    for group in boundary.coupled:
        yield f"{listed(map(word, group))} could not be separated, so any of them may be the cause."
    of_the_culprits = [value for each in boundary.culprits for value in each.untestable]
    if between := of_the_culprits or [*boundary.untestable, *boundary.untested]:
        yield f"In between and not tested, so the change may be in any of them: {listed(map(word, between))}."
    if boundary.tests:
        yield f"Tests whose result changes: {listed(map(code, boundary.tests))}."
    for other in fault.finding.boundaries:
        if other is not boundary and (other.axis, other.held) == (boundary.axis, boundary.held):
            ends = f"{word(other.before)} to {word(other.after)}"
            yield f"The same script also changes from {word(other.axis)} {ends} ({other.symptom}, {other.direction})."


def _compare_link(fault: SavedFault, change: Change, catalog: Catalog) -> str | None:
    """To the commits between the two release tags."""
    repository = _REPOSITORY.fullmatch(fault.case.repositories.get(change.name, ""))
    ends = [(end or "").partition("+")[0] for end in (change.before, change.after)]
    if not repository or ends[0] == ends[1] or not all(re.fullmatch(r"\d[\w.!]*", end) for end in ends):
        return None
    ends.sort(key=lambda end: [int(part) for part in re.findall(r"\d+", end)[:3]])
    page = f"{repository[0]}/-/compare" if repository[1] == "gitlab" else f"{repository[0]}/compare"

    def link(tag: str) -> str:
        return f"{page}/{'...'.join(quote(tag.replace('{version}', end)) for end in ends)}"

    known = catalog.tags.get(catalog.framework_of(change.name) or change.name)
    links = link(known) if known else f"{link('v{version}')} or, if its tags have no v, {link('{version}')}"
    return f"What changed in {word(change.name)}: {links}"
