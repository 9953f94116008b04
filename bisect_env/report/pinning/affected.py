"""Whether an environment is affected."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from packaging.utils import canonicalize_name
from packaging.version import Version

from bisect_env.model.finding import Finding, Listing
from bisect_env.model.pinning import Condition, Pin
from bisect_env.pinning.pins import allows
from bisect_env.pinning.ranges import parse, public
from bisect_env.pinning.timelines import RAN, Timeline, timelines_of
from bisect_env.report.pinning.advice import Advice

State = Literal["clear", "unknown", "affected"]
_MILDEST_FIRST: tuple[State, ...] = ("clear", "unknown", "affected")


@dataclass(frozen=True)
class Fact:
    state: State
    text: str


@dataclass(frozen=True)
class Exposure:
    state: State
    facts: tuple[Fact, ...]


def names(finding: Finding, advice: Advice) -> set[str]:
    """The packages that decide it."""
    pinned = [pin for option in (advice.pins, *advice.otherwise) for pin in option if pin.kind == "package"]
    found = {name for pin in pinned for name in (pin.name, *pin.builds, *pin.alternatives)}
    found |= {each.name for each in advice.conditions if each.kind in ("absent", "present")}
    return set(map(canonicalize_name, found or finding.packages.keys() - {"python"}))


def check(finding: Finding, advice: Advice, versions: Mapping[str, str], variables: Mapping[str, str]) -> Exposure:
    """An environment is clear if it keeps to any one set of pins, with versions inside what was tested."""
    if not (advice.pins or advice.conditions):
        timelines = timelines_of(finding) if finding.outcome != "inconclusive" else []
        own = [fact for timeline in timelines for fact in _by_verdict(finding, timeline, versions)]
        return _worst(own or [Fact("unknown", advice.reasons[0])])
    kept = [_condition(each, versions, variables) for each in advice.conditions]
    for ran in advice.also_good:
        if ran and all(_release(name, versions.get(name)) == _release(name, each) for name, each in ran.items()):
            return _worst([Fact("clear", "These very versions were run and found good."), *kept])
    checks = []
    for option in (advice.pins, *advice.otherwise):
        unpinned = {name: ends for name, ends in advice.tested.items() if name not in (pin.name for pin in option)}
        facts = [fact for pin in option for fact in _pin(pin, versions)]
        checks.append(_worst([*facts, *_outside_the_search(finding, unpinned, versions), *kept]))
    return min(checks, key=lambda each: _MILDEST_FIRST.index(each.state))


def _worst(facts: Iterable[Fact]) -> Exposure:
    facts = tuple(facts)
    return Exposure(max((fact.state for fact in facts), key=_MILDEST_FIRST.index), facts)


def _present(names: Iterable[str], versions: Mapping[str, str]) -> dict[str, str]:
    return {name: versions[name] for name in map(canonicalize_name, names) if name in versions}


def _pin(pin: Pin, versions: Mapping[str, str]) -> Iterator[Fact]:
    if pin.kind == "library":
        yield Fact("unknown", f"{pin.name} is a library of the system: see for yourself that it is {pin.specifier}.")
        return
    present = _present((pin.name, *pin.builds, *pin.alternatives), versions)
    if not present:
        yield Fact("clear", f"{pin.name} is not installed.")
    for name, text in present.items():
        if (version := parse(text)) is None:
            yield Fact("unknown", f"{name} has the version '{text}', which cannot be compared.")
        elif public(version) in map(parse, pin.withdrawn):
            yield Fact("clear", f"{name} {text} was run and found good, though it is yanked.")
        elif not allows(pin, version):
            yield Fact("affected", f"{name} {text} is installed, which {pin.requirement} shuts out.")
        elif {version, _release(pin.name, text)} & set(map(parse, pin.good)):
            yield Fact("clear", f"{name} {text} was run and found good.")
        elif _is_among(pin.name, text, (*pin.good, *pin.withdrawn)):
            yield Fact("clear", f"{name} {text} had no run, and lies between releases that were found good.")
        else:
            yield Fact("unknown", f"{name} {text} is allowed by {pin.requirement}, but is outside what was tested.")


def _outside_the_search(
    finding: Finding, tested: Mapping[str, tuple[str, str]], versions: Mapping[str, str]
) -> Iterator[Fact]:
    """A pin on a dependency says nothing of a release of the axis that was never near a run."""
    for axis, ends in tested.items():
        for name, text in _providers(finding, axis, versions).items():
            if not _is_among(axis, text, ends):
                yield Fact("unknown", f"{name} {text} is outside what was tested, which is {ends[0]} to {ends[1]}.")


def _providers(finding: Finding, name: str, versions: Mapping[str, str]) -> dict[str, str]:
    listing = finding.packages.get(name, Listing())
    return _present((name, *listing.builds, *listing.alternatives), versions)


def _release(name: str, text: str | None) -> Version | None:
    """As the search counts them: builds of one release are alike, and so are the patch releases of a Python."""
    version = parse(text)
    return version and (Version(f"{version.major}.{version.minor}") if name == "python" else public(version))


def _is_among(name: str, text: str, tested: Iterable[str]) -> bool:
    release, known = _release(name, text), [version for each in tested if (version := _release(name, each))]
    return bool(release and known and min(known) <= release <= max(known))


def _condition(condition: Condition, versions: Mapping[str, str], variables: Mapping[str, str]) -> Fact:
    name = condition.name
    if condition.kind == "variable":
        value = variables.get(name)
        state: State = "clear" if value in condition.good else "affected" if value in condition.bad else "unknown"
        return Fact(state, f"{name} is {'not set' if value is None else repr(value)}. {condition.text}")
    if condition.kind == "other":
        return Fact("unknown", f"This cannot be told from what is installed. {condition.text}")
    there = bool(_present([name], versions))
    kept = there == (condition.kind == "present")
    return Fact("clear" if kept else "affected", f"{name} is {'' if there else 'not '}installed.")


def _by_verdict(finding: Finding, timeline: Timeline, versions: Mapping[str, str]) -> Iterator[Fact]:
    """With no pin, as after `none` or `everywhere`, only what was tested and what lies between can be spoken for."""
    axis = timeline.axis
    if not timeline.is_versioned or timeline.kind == "library":
        yield Fact("unknown", f"Which {axis} is in use cannot be told from what is installed.")
        return
    states = sorted(
        (release, _state(finding, timeline, each.value))
        for each in timeline.verdicts
        if each.status in (*RAN, "untestable") and (release := _release(axis, each.value))
    )
    if not (present := _providers(finding, axis, versions)):
        yield Fact("clear", f"{axis} is not installed.")
    for name, text in present.items():
        version = _release(axis, text)
        below = [state for each, state in states if version and each <= version][-1:]
        above = [state for each, state in states if version and each >= version][:1]
        if below != above or below in ([], ["unknown"]):
            yield Fact("unknown", f"{name} {text} was not tested.")
        else:
            found = "good" if below[0] == "clear" else "bad"
            yield Fact(below[0], f"{name} {text} is among the versions that were found {found}.")


def _state(finding: Finding, timeline: Timeline, value: str) -> State:
    if timeline.verdict(value).status == "untestable":
        return "unknown"
    return "clear" if finding.outcome == "none" or timeline.is_good(value) else "affected"
