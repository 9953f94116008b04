"""Bisects what lies between two releases: a repository's commits, or nightly builds."""

import datetime
import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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

    def commits(self, repository: Repository, build: str | None) -> list[Commit]:
        """The one that changed it or, where some could not be run, all that may have."""
        versions = self._older_first([lock.versions[self.package] for lock in self._locks])
        tags = [repository.tag_of(self.package, each) for each in versions]
        if not (tags[0] and tags[1]):
            raise NoAnswer(f"The repository has no tag for {self.package} {versions[tags.index(None)]}.")
        commits, bad_tag = repository.between(tags[0], tags[1]), self._older_first(tags)[1] or ""

        def lock_of(at: int) -> Lock:
            wheel = self._wheel(repository, commits[at], bad_tag, build)
            return self._with(Package(self.package, wheel.name.split("-")[1], url=wheel.as_uri()))

        found = self._bisect([f"commit {each.id[:10]}" for each in commits], lock_of)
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
        order, sampler = list(self._older_first(range(len(labels)))), self.search.sampler
        experiment, bad = Experiment(self.search, self.fault, new_environments=True), self.search.setups[self.fault.bad]
        reasons: list[str] = []

        @functools.cache
        def ask(at: int) -> Effect:
            sampler.watcher.doing(f"preparing {labels[order[at]]}")
            try:
                tried = labels[order[at]], replace(bad, lock=lock_of(order[at]))
            except Untestable as failure:
                reasons.append(str(failure))
                effect = Effect.REFUSED
            else:
                effect = experiment.answer(tried)
                if effect == Effect.STILL_BAD and experiment.gives_a_third_result(tried):
                    effect = Effect.REFUSED
            said = {Effect.CURED: "good", Effect.STILL_BAD: "bad", Effect.REFUSED: "skipped"}[effect]
            sampler.watcher.say(f"{labels[order[at]]}: {said}")
            return effect

        last = next((at for at in range(len(order))[::-1][:_MOST_ENDS_TRIED] if ask(at) != Effect.REFUSED), 0)
        has_ends = last and ask(last) == Effect.STILL_BAD and ask(0) != Effect.STILL_BAD
        if not (span := narrow(last + 1, ask, ask(0) == Effect.CURED) if has_ends else None):
            ends = f"from {labels[0]} to {labels[-1]}" if labels else "between the two releases"
            why = f" ({reasons[-1]})" if reasons else ""
            raise NoAnswer(f"No good and bad build were found {ends}{why}.")
        return sorted(order[at] for at in span)

    def _with(self, package: Package) -> Lock:
        bad = self._locks[1]
        others = [each for each in bad.packages if each.name != package.name]
        inherited = {name: version for name, version in bad.inherited.items() if name != package.name}
        return replace(bad, packages=tuple(sorted([*others, package], key=lambda each: each.name)), inherited=inherited)

    def _wheel(self, repository: Repository, commit: Commit, tag: str, build: str | None) -> Path:
        """It is kept in the cache, so that its runs are found again."""
        cache, supplies, bad = self.session.cache, self.session.supplies, self._locks[1]
        release = next((each for each in bad.packages if each.name == self.package), None)
        entry = cache.packages / f"{self.package}-commit-{digest(commit.id, build or release, bad.python)[:12]}"
        cache.ledger.claim([cache.name_of(entry)], cache.session_folder)
        with cache.lock(entry.name), cache.scratch() as scratch:
            if not any(entry.glob("*.whl")):
                (draft := scratch / "entry").mkdir()
                if build:
                    repository.build(commit, build, self.package, draft, supplies.sources.writable)
                elif release is None or release.from_source:
                    raise Untestable("there is no wheel of the release to lay a commit over, so it takes --build")
                else:
                    site = supplies.packages.site_of(release, bad, scratch)
                    repository.lay_over(commit, tag, site, draft / _name_of_the_wheel(site))
                files.remove_tree(entry)
                draft.rename(entry)
        return next(entry.glob("*.whl"))


def _name_of_the_wheel(site: Path) -> str:
    described = next(site.glob("*.dist-info/WHEEL"))
    tag = re.findall(r"(?m)^Tag: *(\S+)", described.read_text())[-1]
    return f"{described.parent.stem}-{tag}.whl"


def _days(session: Session, name: str) -> dict[Version, datetime.date]:
    listed = session.index.releases(name).items()
    uploads = {version: [each.uploaded for each in some if each.uploaded] for version, some in listed}
    return {version: datetime.date.fromisoformat(min(times)[:10]) for version, times in uploads.items() if times}
