"""Bisects what lies between two releases: a repository's commits, or nightly builds."""

import datetime
import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from packaging.version import Version

from bisect_env.errors import Untestable
from bisect_env.host import files
from bisect_env.investigate.explaining import NoAnswer
from bisect_env.investigate.judging.faults import Fault
from bisect_env.investigate.running.session import Session
from bisect_env.investigate.searching.axis_search import AxisSearch
from bisect_env.investigate.searching.experiment import Experiment
from bisect_env.model.codec import digest
from bisect_env.model.environment import Lock, Package
from bisect_env.search.subset import Effect, narrow
from bisect_env.supply.repository import Commit, Repository

T = TypeVar("T")
_SAID = {Effect.CURED: "good", Effect.STILL_BAD: "bad", Effect.REFUSED: "skipped"}
_MOST_ENDS_TRIED = 4
_BRANCHING = datetime.timedelta(days=45)
"""A release is cut from the main line up to this long before it is published."""


@dataclass(frozen=True)
class History:
    """The builds of `package` take its place in the bad side's environment."""

    session: Session
    search: AxisSearch
    fault: Fault
    package: str
    _refusals: list[str] = field(default_factory=list)

    def commits(self, repository: Repository, build: str | None) -> list[Commit]:
        """The one that changed it or, where some could not be run, all that may have."""
        versions = self._older_first([lock.versions[self.package] for lock in self._locks])
        tags = [repository.tag_of(self.package, each) for each in versions]
        if not (tags[0] and tags[1]):
            raise NoAnswer(f"The repository has no tag for {self.package} {versions[tags.index(None)]}.")
        commits = repository.between(tags[0], tags[1])
        (good, bad), (good_tag, bad_tag) = self._locks, map(str, self._older_first(tags))

        def lock_of(at: int, release: Lock = bad, tag: str = bad_tag) -> Lock:
            wheel = self._wheel(repository, commits[at], release, tag, build)
            return _with(release, Package(self.package, wheel.name.split("-")[1], url=wheel.as_uri()))

        found = self._bisect([f"commit {each.id[:10]}" for each in commits], lock_of)
        if not build:  # a commit may only begin to use compiled code that a later one broke
            at = self._older_first(found)[-1]
            effect = self._effect(
                f"commit {commits[at].id[:10]} over the good release", lambda: lock_of(at, good, good_tag)
            )
            is_compiled = not self._wheel(repository, commits[at], bad, bad_tag, None).name.endswith("-any.whl")
            if effect == Effect.CURED or (effect == Effect.REFUSED and is_compiled):
                raise NoAnswer("What the release's build adds, such as compiled code, may matter. Give --build.")
        return [commits[at] for at in found[1:]]

    def nightlies(self) -> list[str]:
        """The last before the change and the first after it, with any between them that could not be run."""
        good, bad = self._locks
        # tensorflow-cpu has tf-nightly-cpu, and tensorflow has tf-nightly.
        names = [each for each in self.session.question.catalog.alternatives(self.package) if "nightly" in each]
        name = next((each for each in names if each.endswith("-cpu") == self.package.endswith("-cpu")), None)
        if name is None:
            raise NoAnswer(f"No nightly builds of {self.package} are known.")
        older, newer = self._older_first([Version(lock.versions[self.package]) for lock in (good, bad)])
        released, days = _days(self.session, self.package), _days(self.session, name)
        if not {older, newer} <= released.keys():
            raise NoAnswer(f"The index does not say when the releases of {self.package} were published.")
        # A patch release has nothing of the main line since its series began.
        first = min(day for each, day in released.items() if each.release[:2] == older.release[:2]) - _BRANCHING
        last = released[newer] + datetime.timedelta(days=1)
        builds = [str(each) for each in sorted(days, key=days.__getitem__) if first <= days[each] <= last]

        def lock_of(at: int) -> Lock:
            versions = {each: version for each, version in bad.versions.items() if each != self.package}
            return self.session.locks.exact({**versions, name: builds[at]}, bad, bad.python, list(versions))

        return [f"{name} {builds[at]}" for at in self._bisect([f"{name} {each}" for each in builds], lock_of)]

    @property
    def _locks(self) -> list[Lock]:
        """The good side's, then the bad one's."""
        return [self.search.setups[at].lock for at in self.fault.sides]

    def _older_first(self, good_first: Sequence[T]) -> Sequence[T]:
        """It also turns such a list back."""
        good, bad = (Version(lock.versions[self.package]) for lock in self._locks)
        return good_first if good < bad else good_first[::-1]

    def _bisect(self, labels: Sequence[str], lock_of: Callable[[int], Lock]) -> Sequence[int]:
        """`labels` and the answer are oldest first. Both ends are run, since neither is the release itself."""
        order = list(self._older_first(range(len(labels))))
        ask = functools.cache(lambda at: self._effect(labels[order[at]], lambda: lock_of(order[at])))
        last = next((at for at in range(len(order))[::-1][:_MOST_ENDS_TRIED] if ask(at) != Effect.REFUSED), 0)
        has_ends = last and ask(last) == Effect.STILL_BAD and ask(0) != Effect.STILL_BAD
        if not (span := narrow(last + 1, ask, ask(0) == Effect.CURED) if has_ends else None):
            ends = f"from {labels[0]} to {labels[-1]}" if labels else "between the two releases"
            why = f" ({self._refusals[-1]})" if self._refusals else ""
            raise NoAnswer(f"No good and bad build were found {ends}{why}.")
        return sorted(order[at] for at in span)

    def _effect(self, label: str, lock: Callable[[], Lock]) -> Effect:
        """A result that neither side has says nothing."""
        watcher, experiment = self.search.sampler.watcher, Experiment(self.search, self.fault, new_environments=True)
        watcher.doing(f"preparing {label}")
        try:
            tried = label, replace(self.search.setups[self.fault.bad], lock=lock())
        except Untestable as failure:
            self._refusals.append(str(failure))
            effect = Effect.REFUSED
        else:
            effect = experiment.answer(tried)
            if effect == Effect.STILL_BAD and experiment.gives_a_third_result(tried):
                effect = Effect.REFUSED
        watcher.say(f"{label}: {_SAID[effect]}")
        return effect

    def _wheel(self, repository: Repository, commit: Commit, lock: Lock, tag: str, build: str | None) -> Path:
        """It is kept in the cache, so that its runs are found again."""
        cache, supplies = self.session.cache, self.session.supplies
        release = next((each for each in lock.packages if each.name == self.package), None)
        entry = cache.packages / f"{self.package}-commit-{digest(commit.id, build or release, lock.python)[:12]}"
        cache.ledger.claim([cache.name_of(entry)], cache.session_folder)
        with cache.lock(entry.name), cache.scratch() as scratch:
            if not any(entry.glob("*.whl")):
                (draft := scratch / "entry").mkdir()
                if build:
                    repository.build(commit, build, self.package, draft, supplies.sources.writable)
                elif release is None or release.from_source:
                    raise Untestable("there is no wheel of the release to lay a commit over, so it takes --build")
                else:
                    site = supplies.packages.site_of(release, lock, scratch)
                    repository.lay_over(commit, tag, site, draft / _name_of_the_wheel(site))
                files.remove_tree(entry)
                draft.rename(entry)
        return next(entry.glob("*.whl"))


def _with(lock: Lock, package: Package) -> Lock:
    others = [each for each in lock.packages if each.name != package.name]
    inherited = {name: version for name, version in lock.inherited.items() if name != package.name}
    return replace(lock, packages=tuple(sorted([*others, package], key=lambda each: each.name)), inherited=inherited)


def _name_of_the_wheel(site: Path) -> str:
    described = next(site.glob("*.dist-info/WHEEL"))
    tag = re.findall(r"(?m)^Tag: *(\S+)", described.read_text())[-1]
    return f"{described.parent.stem}-{tag}.whl"


def _days(session: Session, name: str) -> dict[Version, datetime.date]:
    listed = session.index.releases(name).items()
    uploads = {version: [each.uploaded for each in some if each.uploaded] for version, some in listed}
    return {version: datetime.date.fromisoformat(min(times)[:10]) for version, times in uploads.items() if times}
