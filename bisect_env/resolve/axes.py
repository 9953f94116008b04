"""The kinds of axis. Each has its values in order, and the change that a value makes to a draft."""

import functools
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.resolve import releases, requirements
from bisect_env.resolve.draft import Draft
from bisect_env.resolve.spec import AxisSpec
from bisect_env.settings import values
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply.index import Index


def allowed_pythons(catalog: Catalog, settings: Settings, oldest: str) -> list[str]:
    """Oldest first. `oldest` is the first that parses the probe."""
    known = sorted(catalog.pythons, key=Version)
    allowed = [python for python in known if has_release_in(python, settings.python or f">={oldest}")]
    if not allowed:
        raise UsageError(f"no known Python matches '{settings.python}'", f"Choose from {', '.join(known)}.")
    return allowed


@functools.cache
def has_release_in(python: str, wanted: str) -> bool:
    specifiers = SpecifierSet(wanted)
    return any(f"{python}.{patch}" in specifiers for patch in range(100))


class Kind(ABC):
    name: str

    @abstractmethod
    def values(self, labels: Sequence[str]) -> list[str]:
        """Oldest first. `labels` are values that the user has named."""

    @abstractmethod
    def at(self, draft: Draft, value: str) -> Draft: ...

    def find(self, text: str) -> str:
        """The value that the user means."""
        if text not in (known := self.values(())):
            raise UsageError(f"{text} is not on the axis {self.name}", did_you_mean(text, known))
        return text

    def following(self, draft: Draft) -> Draft:
        """While another axis is searched."""
        return self.at(draft, self.values(())[0])


class PackageKind(Kind):
    def __init__(self, spec: AxisSpec, index: Index, catalog: Catalog, pre: bool) -> None:
        self.name, self.spec = spec.name, spec
        self._index, self._catalog, self._pre = index, catalog, pre

    def values(self, labels: Sequence[str]) -> list[str]:
        return list(map(str, self.spec.select(self._known(), self._pre, labels)))

    def find(self, text: str) -> str:
        return str(self.spec.find(text, self._known()))

    def at(self, draft: Draft, value: str) -> Draft:
        return replace(
            self._alone(draft).pinning(self.name, value, self.spec.extras), varied=(*draft.varied, self.name)
        )

    def following(self, draft: Draft) -> Draft:
        if self.spec.listed:
            return super().following(draft)
        extras = f"[{','.join(sorted(self.spec.extras))}]" if self.spec.extras else ""
        return replace(draft, requirements=(*self._alone(draft).requirements, f"{self.name}{extras}{self.spec.range}"))

    def _alone(self, draft: Draft) -> Draft:
        """Without the other packages that provide its module."""
        others = self._catalog.alternatives(self.name) - {self.name}
        return replace(draft, requirements=requirements.without(draft.requirements, others))

    def _known(self) -> list[Version]:
        return list(releases.known(self._index, self._catalog, self.name))


class NumberedKind(Kind):
    """Versions that people write short: 8.1 means the newest 8.1.x, and <=8.1 takes it in."""

    def __init__(self, spec: AxisSpec, known: Sequence[Version]) -> None:
        """Where `known` repeats a version, a short form prefers it."""
        self.name, self.spec = spec.name, spec.widened()
        self._counts = Counter(known)
        self._known = list(self._counts)

    def values(self, labels: Sequence[str]) -> list[str]:
        if self.spec.listed:
            return sorted(set(map(self.find, self.spec.listed)), key=Version)
        return list(map(str, self.spec.select(self._known, pre=False)))

    def find(self, text: str) -> str:
        if re.fullmatch(r"\d{1,99}(\.\d{1,99})*", text, re.ASCII) and Version(text) not in self._known:
            digits = Version(text).release
            longer = [each for each in self._known if each.release[: len(digits)] == digits]
            shorter = [each for each in self._known if len(each.release) == 2 and digits[:2] == each.release]
            if longer or shorter:
                return str(max(longer or shorter, key=lambda each: (self._counts[each], each)))
        return str(self.spec.find(text, self._known))


class PythonKind(NumberedKind):
    def at(self, draft: Draft, value: str) -> Draft:
        if value not in draft.pythons:
            return replace(draft, excluded=f"the probe or --python rules out Python {value}")
        return replace(draft, pythons=(value,))

    def following(self, draft: Draft) -> Draft:
        if self.spec.listed:
            return super().following(draft)
        if not (inside := [python for python in self.values(()) if python in draft.pythons]):
            raise UsageError(f"the probe or --python rules out every Python{self.spec.range}")
        return replace(draft, pythons=tuple(inside))


class LibraryKind(NumberedKind):
    def at(self, draft: Draft, value: str) -> Draft:
        wanted = f"=={value}.*" if self.name == "cuda" else f"=={value}"
        return replace(draft, libraries={**draft.libraries, self.name: wanted})

    def following(self, draft: Draft) -> Draft:
        if self.spec.listed:
            return super().following(draft)
        return (
            replace(draft, libraries={**draft.libraries, self.name: str(self.spec.range)}) if self.spec.range else draft
        )


class ListedKind(Kind):
    def __init__(self, name: str, text: str, check: values.Parser) -> None:
        self.name = name
        try:
            self._values = list(dict.fromkeys(check(value.strip()) for value in text.split(",")))
        except ValueError as error:
            raise UsageError(f"cannot read the axis '{name}={text}': {error}") from None

    def values(self, labels: Sequence[str]) -> list[str]:
        return self._values


class VariableKind(ListedKind):
    def at(self, draft: Draft, value: str) -> Draft:
        return replace(draft, env={**draft.env, self.name.removeprefix("env:"): value})


class ImageKind(ListedKind):
    def at(self, draft: Draft, value: str) -> Draft:
        return replace(draft, image=value)


class DateKind(Kind):
    name = "date"

    def __init__(self, text: str) -> None:
        first, dots, last = text.partition("..")
        self._is_range = bool(dots)
        if not dots:
            self._days = sorted({_day(each) for each in text.split(",")})
            return
        start, end = _day(first), _day(last) if last.strip() else _today()
        if start > end:
            raise UsageError(
                f"the axis date={text} runs backwards",
                "Write the earlier day first; --good and --bad say which is which.",
            )
        self._days = [start + timedelta(days=step) for step in range((end - start).days + 1)]

    def values(self, labels: Sequence[str]) -> list[str]:
        return [day.isoformat() for day in self._days]

    def at(self, draft: Draft, value: str) -> Draft:
        return replace(draft, earliest=_end_of(value), latest=_end_of(value))

    def following(self, draft: Draft) -> Draft:
        if not self._is_range:
            return super().following(draft)
        return replace(draft, earliest=_end_of(self._days[0]), latest=_end_of(self._days[-1]))


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(f"'{text}' is not a date", "Write date=2024-01-01..2024-09-01.") from None
    if not day.year >= 2000 or day > _today():
        raise UsageError(f"{day} is {'in the future' if day > _today() else 'before any index'}")
    return day


def _today() -> date:
    return datetime.now(UTC).date()


def _end_of(day: object) -> str:
    return f"{day}T23:59:59Z"
