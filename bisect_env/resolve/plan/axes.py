"""For each kind of axis: its values in order, and the change that a value makes to a draft."""

import functools
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from packaging.version import Version

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.model.axis import AxisKind, subject_of
from bisect_env.model.environment import Installation
from bisect_env.resolve import markers, releases, requirements
from bisect_env.resolve.axis_spec import AxisSpec
from bisect_env.resolve.plan.draft import Draft
from bisect_env.settings import values
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply.index import Index


def allowed_pythons(
    catalog: Catalog, settings: Settings, oldest: str, inherited: Installation | None
) -> tuple[str, ...]:
    """Lists the Pythons that the settings allow, oldest first. `oldest` is the first that parses the probe."""
    if inherited:
        return (inherited.python,)
    known = sorted(catalog.pythons, key=Version)
    allowed = tuple(python for python in known if markers.allows_python(settings.python or f">={oldest}", python))
    if not allowed:
        raise UsageError(f"no known Python matches '{settings.python}'", f"Choose from {', '.join(known)}.")
    return allowed


class AxisValues(ABC):
    name: str
    kind: AxisKind
    is_listed: bool
    """Its values were given one by one, and not as a range."""

    @abstractmethod
    def values(self, labels: Sequence[str] = ()) -> list[str]:
        """Lists the values, oldest first. `labels` are those that the user has named, which may be pre-releases."""

    @abstractmethod
    def at(self, draft: Draft, value: str) -> Draft:
        """`draft`, with this axis at `value`."""

    def find(self, text: str) -> str:
        """The value that the user means."""
        if text not in (known := self.values()):
            raise UsageError(f"{text} is not on the axis {self.name}", did_you_mean(text, known))
        return text

    def following(self, draft: Draft) -> Draft:
        """`draft` while another axis is searched: at the first value of a list, or anywhere inside a range."""
        return self.at(draft, self.values()[0]) if self.is_listed else self._in_range(draft)

    def _in_range(self, draft: Draft) -> Draft:
        raise NotImplementedError


class PackageValues(AxisValues):
    kind = "package"

    def __init__(self, spec: AxisSpec, index: Index, catalog: Catalog, pre: bool, installed: str | None) -> None:
        """`installed` is the version that `--inherit` has."""
        self.name = spec.name
        self.is_listed = bool(spec.listed)
        self._spec = spec
        self._index = index
        self._catalog = catalog
        self._pre = pre
        self._installed = Version(installed) if installed else None

    @functools.cached_property
    def inherited(self) -> str | None:
        """The value at which the installed copy is tested: its version, unless a source supplies that release.

        Offline, only the user's own sources count, as a kept page lists wheels that were never downloaded.
        """
        if self._installed is None:
            return None
        listed = self._same_release() & self._index.releases(self.name).keys()
        if self._index.sources.offline:
            listed = {version for version in listed if self._index.is_own(self.name, version)}
        return None if listed else str(self._installed)

    def values(self, labels: Sequence[str] = ()) -> list[str]:
        named = [*labels, self.inherited] if self.inherited else labels
        return list(map(str, self._spec.select(self._known(), self._pre, named)))

    def find(self, text: str) -> str:
        return str(self._spec.find(text, self._known()))

    def at(self, draft: Draft, value: str) -> Draft:
        pinned = self._without_alternatives(draft).pinning(self.name, value, self._spec.extras)
        return pinned if value == self.inherited else replace(pinned, varied=(*draft.varied, self.name))

    def _in_range(self, draft: Draft) -> Draft:
        wanted = f"{requirements.with_extras(self.name, self._spec.extras)}{self._spec.range}"
        return replace(draft, requirements=(*self._without_alternatives(draft).requirements, wanted))

    def _without_alternatives(self, draft: Draft) -> Draft:
        """Drops the other packages that provide its module, since they would overwrite each other."""
        others = self._catalog.alternatives(self.name) - {self.name}
        return replace(draft, requirements=requirements.without(draft.requirements, others))

    def _known(self) -> list[Version]:
        if self.inherited:
            return sorted({Version(self.inherited), *(self._index.releases(self.name).keys() - self._same_release())})
        return list(releases.known(self._index, self._catalog, self.name))

    def _same_release(self) -> set[Version]:
        """The installed version, with and without its local tag."""
        return {self._installed, requirements.public(self._installed)} if self._installed else set()


class NumberedValues(AxisValues):
    """Versions that people write short: 8.1 means the newest 8.1.x, and <=8.1 takes it in."""

    def __init__(self, spec: AxisSpec, known: Sequence[Version]) -> None:
        """Where `known` repeats a version, a short form prefers it."""
        self.name = spec.name
        self.is_listed = bool(spec.listed)
        self._spec = spec.widened()
        self._counts = Counter(known)
        self._known = list(self._counts)

    @property
    def has_lower_end(self) -> bool:
        return self.is_listed or any(bound.operator not in ("<", "!=") for bound in self._spec.range)

    def values(self, labels: Sequence[str] = ()) -> list[str]:
        if self.is_listed:
            return sorted(set(map(self.find, self._spec.listed)), key=Version)
        return list(map(str, self._spec.select(self._known, pre=False)))

    def find(self, text: str) -> str:
        if re.fullmatch(r"\d{1,99}(\.\d{1,99})*", text, re.ASCII) and Version(text) not in self._known:
            digits = Version(text).release
            longer = [each for each in self._known if each.release[: len(digits)] == digits]
            shorter = [each for each in self._known if len(each.release) == 2 and digits[:2] == each.release]
            if longer or shorter:
                return str(max(longer or shorter, key=lambda each: (self._counts[each], each)))
        return str(self._spec.find(text, self._known))


class PythonValues(NumberedValues):
    kind = "python"

    def at(self, draft: Draft, value: str) -> Draft:
        if value not in draft.pythons:
            return replace(draft, excluded=f"the probe or --python rules out Python {value}")
        return replace(draft, pythons=(value,))

    def _in_range(self, draft: Draft) -> Draft:
        if not (inside := [python for python in self.values() if python in draft.pythons]):
            raise UsageError(f"the probe or --python rules out every Python{self._spec.range}")
        return replace(draft, pythons=tuple(inside))


class LibraryValues(NumberedValues):
    """CUDA, cuDNN or ROCm."""

    kind = "library"

    def at(self, draft: Draft, value: str) -> Draft:
        wanted = f"=={value}.*" if self.name == "cuda" else f"=={value}"
        return replace(draft, libraries={**draft.libraries, self.name: wanted})

    def _in_range(self, draft: Draft) -> Draft:
        if not self._spec.range:
            return draft
        return replace(draft, libraries={**draft.libraries, self.name: str(self._spec.range)})


class ListedValues(AxisValues):
    """Values that have no order but the one in which they are given."""

    is_listed = True

    def __init__(self, name: str, text: str, check: values.Parser) -> None:
        self.name = name
        try:
            self._values = list(dict.fromkeys(check(value.strip()) for value in text.split(",")))
        except ValueError as error:
            raise UsageError(f"cannot read the axis '{name}={text}': {error}") from None

    def values(self, labels: Sequence[str] = ()) -> list[str]:
        return self._values


class VariableValues(ListedValues):
    kind = "variable"

    def at(self, draft: Draft, value: str) -> Draft:
        return replace(draft, env={**draft.env, subject_of(self.name): value})


class ImageValues(ListedValues):
    kind = "image"

    def at(self, draft: Draft, value: str) -> Draft:
        return replace(draft, image=value)


class DateValues(AxisValues):
    kind = "date"
    name = "date"

    def __init__(self, text: str) -> None:
        first, dots, last = text.partition("..")
        self.is_listed = not dots
        if self.is_listed:
            self._days = sorted({_day(each) for each in text.split(",")})
            return
        start = _day(first)
        end = _day(last) if last.strip() else _today()
        if start > end:
            raise UsageError(
                f"the axis date={text} runs backwards",
                "Write the earlier day first; --good and --bad say which is which.",
            )
        self._days = [start + timedelta(days=step) for step in range((end - start).days + 1)]

    def values(self, labels: Sequence[str] = ()) -> list[str]:
        return [day.isoformat() for day in self._days]

    def at(self, draft: Draft, value: str) -> Draft:
        return replace(draft, earliest=_end_of(value), latest=_end_of(value))

    def _in_range(self, draft: Draft) -> Draft:
        return replace(draft, earliest=_end_of(self._days[0]), latest=_end_of(self._days[-1]))


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(f"'{text}' is not a date", "Write date=2024-01-01..2024-09-01.") from None
    if day > _today():
        raise UsageError(f"{day} is in the future")
    if day.year < 2000:
        raise UsageError(f"{day} is before any index")
    return day


def _today() -> date:
    return datetime.now(UTC).date()


def _end_of(day: date | str) -> str:
    return f"{day}T23:59:59Z"
