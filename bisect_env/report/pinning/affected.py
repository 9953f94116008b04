"""Whether an environment is affected."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from packaging.utils import canonicalize_name

from bisect_env.model.finding import Finding, Listing
from bisect_env.report.pinning.advice import Advice, Condition
from bisect_env.report.pinning.pins import Pin
from bisect_env.report.pinning.ranges import parse, public
from bisect_env.report.timelines import LIBRARIES, timelines_of

State = Literal["clear", "unknown", "affected"]
_MILDEST_FIRST: tuple[State, ...] = ("clear", "unknown", "affected")


@dataclass(frozen=True)
class Fact:
    state: State
    text: str


@dataclass(frozen=True)
class Check:
    state: State
    facts: tuple[Fact, ...]


def names(finding: Finding, advice: Advice) -> set[str]:
    """The packages that decide it."""
    pinned = [pin for option in (advice.pins, *advice.otherwise) for pin in option if pin.kind == "package"]
    found = {name for pin in pinned for name in (pin.name, *pin.builds, *pin.alternatives)}
    found |= {each.name for each in advice.conditions if each.kind in ("absent", "present")}
    return set(map(canonicalize_name, found or finding.packages.keys() - {"python"}))


def check(finding: Finding, advice: Advice, versions: Mapping[str, str], variables: Mapping[str, str]) -> Check:
    """An environment that keeps to any one set of pins is clear."""
    kept = [_condition(each, versions, variables) for each in advice.conditions]
    if advice.pins or kept:
        checks = [
            _worst([*(fact for pin in option for fact in _pin(pin, versions)), *kept])
            for option in (advice.pins, *advice.otherwise)
        ]
        return min(checks, key=lambda each: _MILDEST_FIRST.index(each.state))
    if finding.outcome == "none":
        return Check("clear", (Fact("clear", advice.reasons[0]),))
    own = list(_by_verdict(finding, versions)) if finding.outcome != "inconclusive" else []
    return _worst(own or [Fact("unknown", advice.reasons[0])])


def _worst(facts: Iterable[Fact]) -> Check:
    facts = tuple(facts)
    return Check(max((fact.state for fact in facts), key=_MILDEST_FIRST.index), facts)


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
        elif not pin.allows(version):
            yield Fact("affected", f"{name} {text} is installed, which {pin.requirement} shuts out.")
        elif {version, public(version)} & set(map(parse, pin.good)):
            yield Fact("clear", f"{name} {text} was run and found good.")
        else:
            yield Fact("clear", f"{name} {text} is allowed by {pin.requirement}, without a run that clears it.")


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


def _by_verdict(finding: Finding, versions: Mapping[str, str]) -> Iterator[Fact]:
    """With no pin, as when every version is bad, only what was tested and what lies between can be spoken for."""
    for timeline in timelines_of(finding):
        listing = finding.packages.get(timeline.axis, Listing())
        versioned = ((parse(each.value), each.value) for each in timeline.ran)
        ran = sorted((public(version), timeline.is_good(value)) for version, value in versioned if version)
        if not (ran and timeline.is_versioned) or timeline.axis in LIBRARIES:
            continue
        present = _present((timeline.axis, *listing.builds, *listing.alternatives), versions)
        if not present:
            yield Fact("clear", f"{timeline.axis} is not installed.")
        for name, text in present.items():
            version = parse(text)
            below = [good for each, good in ran if version and each <= public(version)][-1:]
            above = [good for each, good in ran if version and each >= public(version)][:1]
            if not below or below != above:
                yield Fact("unknown", f"{name} {text} was not tested.")
            elif below[0]:
                yield Fact("clear", f"{name} {text} is among the versions that were found good.")
            else:
                yield Fact("affected", f"{name} {text} is among the versions that were found bad.")
