"""Adds to a finding what a pin has to know of its packages, so that `pin` needs no index."""

import contextlib
from dataclasses import replace

from packaging.version import Version

from bisect_env.errors import BisectEnvError
from bisect_env.investigate.session import Session
from bisect_env.investigate.swaps import LIBRARIES, PYTHON
from bisect_env.model.finding import Listing
from bisect_env.model.record import Record


def added(session: Session, record: Record) -> Record:
    finding, catalog = record.finding, session.question.catalog
    locks = [trial.setup.lock for trial in record.trials]
    asked_for = {build: name for lock in locks for build, name in lock.stands_for.items()}
    installed = {name for lock in locks for name in lock.versions} | set(asked_for.values())
    names = {verdict.axis for verdict in finding.versions}
    names |= {culprit.name for boundary in finding.boundaries for culprit in boundary.culprits}
    packages = {}
    for name in sorted(names & {*installed, PYTHON, *LIBRARIES}):
        builds = tuple(sorted(build for build in asked_for if asked_for[build] == name))
        known = _releases(session, name) if finding.outcome == "found" else {}
        packages[name] = Listing(
            releases=tuple(map(str, sorted(known))),
            yanked=tuple(str(version) for version in sorted(known) if known[version]),
            builds=builds,
            alternatives=tuple(sorted(catalog.alternatives(name) - {name})),
            conda=catalog.conda_names.get(name),
        )
    return replace(record, finding=replace(finding, packages=packages))


def _releases(session: Session, name: str) -> dict[Version, bool]:
    """Each with whether it is yanked. An index that fails now does not cost the answer."""
    if name == PYTHON:
        return dict.fromkeys(map(Version, session.question.catalog.pythons), False)
    if name not in LIBRARIES:
        with contextlib.suppress(BisectEnvError):
            return {each: all(file.yanked for file in files) for each, files in session.index.releases(name).items()}
    return {}
