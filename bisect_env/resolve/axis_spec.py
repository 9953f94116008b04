"""The text of an `--axis`, and which of the known versions it picks."""

import bisect
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import Specifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from bisect_env.errors import UsageError, did_you_mean

_LISTED = re.compile(r"([^=<>!~]+)=(?!=)(.*)")
_FORMS = "Write NAME, 'NAME>=1,<2' or NAME=1.0,1.1."


@dataclass(frozen=True)
class AxisSpec:
    """`NAME`, `NAME>=1,<2` (a `range`) or `NAME=1.0,1.1` (`listed`)."""

    name: str
    extras: frozenset[str] = frozenset()
    range: SpecifierSet = field(default_factory=SpecifierSet)
    listed: tuple[str, ...] = ()

    def select(self, known: Sequence[Version], pre: bool, also: Sequence[str] = ()) -> list[Version]:
        """`known` is sorted. Versions named in `also` count even if they are pre-releases."""
        if self.listed:
            return sorted({self.find(text, known) for text in self.listed})
        named = {self.find(text, known) for text in also}
        inside = [version for version in known if self.range.contains(version, prereleases=True)]
        with_prereleases = pre or self.range.prereleases
        if chosen := [each for each in inside if with_prereleases or not each.is_prerelease or each in named]:
            return chosen
        bound = next((specifier.version.removesuffix(".*") for specifier in self.range), "")
        hint = "Only pre-releases do: add --pre." if inside else _name_the_nearest(bound, known)
        raise UsageError(f"no release of {self.name} matches '{self.range}'", hint)

    def widened(self) -> "AxisSpec":
        """Lets each bound stand for all the versions that begin with it, so that `<=8.2` takes in 8.2.1."""
        return replace(self, range=SpecifierSet(",".join(map(_widened, self.range))))

    def find(self, text: str, known: Sequence[Version]) -> Version:
        """The version that `text` names; failing that, a local build of it."""
        try:
            wanted = Version(text)
            exact = [version for version in known if version == wanted]
            return (exact or [version for version in known if Version(version.public) == wanted])[0]
        except (ValueError, IndexError):
            raise UsageError(f"{self.name} has no version {text}", _name_the_nearest(text, known)) from None


def parse(text: str) -> AxisSpec:
    if re.search(r"\d{100}", text):  # Python refuses to read far longer numbers, wherever they are first compared
        raise UsageError(f"cannot read the axis '{text[:80]}'", _FORMS)
    listed = _LISTED.fullmatch(text)
    try:
        requirement = Requirement(listed[1] if listed else text)
    except InvalidRequirement:
        raise UsageError(f"cannot read the axis '{text}'", _FORMS) from None
    values = tuple(filter(None, (value.strip() for value in listed[2].split(",")))) if listed else ()
    if requirement.url or requirement.marker or (listed and not values):
        raise UsageError(f"cannot read the axis '{text}'", _FORMS)
    return AxisSpec(canonicalize_name(requirement.name), frozenset(requirement.extras), requirement.specifier, values)


def _widened(bound: Specifier) -> str:
    if not re.fullmatch(r"\d+(\.\d+)*", bound.version):
        return str(bound)
    *head, last = Version(bound.version).release
    following = ".".join(map(str, (*head, last + 1)))
    forms = {"<=": f"<{following}", ">": f">={following}", "==": f"{bound}.*", "!=": f"{bound}.*"}
    return forms.get(bound.operator, str(bound))


def _name_the_nearest(text: str, known: Sequence[Version]) -> str | None:
    finals = [version for version in known if not version.is_prerelease] or list(known)
    try:
        at = bisect.bisect(finals, Version(text))
    except ValueError:
        return did_you_mean(text, map(str, finals))
    around = [str(version) for version in finals[max(0, at - 1) : at + 1]]
    return f"The nearest {'are' if len(around) > 1 else 'is'} {' and '.join(around)}." if around else None
