"""Takes account of packages that are installed already: those of `--inherit`, or of a prebuilt image."""

import contextlib
import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from bisect_env.model.environment import Distribution, Installation, Request
from bisect_env.resolve import requirements
from bisect_env.resolve.solver import Problem
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.layers import package_name


@functools.lru_cache(maxsize=8)
def distributions(installation: Installation | None) -> Mapping[str, Distribution]:
    """An installation is taken to work as it is, so what it declares and does not meet is left out."""
    valid = {}
    for each in installation.distributions if installation else ():
        with contextlib.suppress(ValueError):
            Version(each.version)
            valid[str(canonicalize_name(each.name, validate=True))] = each
    return {
        name: replace(each, name=name, requires=tuple(_requirements_met(each, valid))) for name, each in valid.items()
    }


def versions(installation: Installation | None) -> dict[str, str]:
    return {name: each.version for name, each in distributions(installation).items()}


def supplier(catalog: Catalog, installed: Collection[str], name: str) -> str | None:
    """The installed package that meets a requirement of `name`, as tensorflow-rocm does for tensorflow."""
    return name if name in installed else min(catalog.alternatives(name) & set(installed), default=None)


def on_top(
    problem: Problem, request: Request, installation: Installation, catalog: Catalog
) -> tuple[Problem, list[str]]:
    """`problem`, with the installed packages as given; and notes on the requirements that an image overrules."""
    installed = distributions(installation)
    wanted: list[str] = []
    notes: list[str] = []
    laid_over = set(request.varied)
    limited: dict[str, str] = {}  # installed packages, with a requirement that they meet and that limits their version
    for text in problem.requirements:
        name = package_name(text)
        there = None if name in request.varied else supplier(catalog, installed, name)
        if there is None:
            wanted.append(text)
        elif _is_met(text, installed[there].version):
            wanted.append(_any_version(text, there))
            if Requirement(text).specifier:
                limited[there] = text
        elif request.system.prebuilt:
            wanted.append(_any_version(text, there))
            notes.append(f"keeps its own {there} {installed[there].version}, which is not {text}")
        else:
            wanted.append(text)
            laid_over.add(name)
    laid_over |= {companion for name in laid_over for companion in catalog.companions.get(name, ())}
    laid_over |= {other for name in laid_over for other in catalog.alternatives(name)}
    given = {name: each for name, each in installed.items() if name not in laid_over}
    for framework, package in catalog.frameworks_among(given).items():
        given.setdefault(framework, Distribution(framework, requirements.upstream(given[package].version), (package,)))
    # A package may be replaced within the user's range. Where uv cannot be given that range, the package stays.
    ranges = {name: text for name, text in limited.items() if _is_range_that_uv_finds_met(text, installed[name])}
    only_adds = request.system.prebuilt and not request.varied
    fixed = given.keys() if only_adds else limited.keys() - ranges.keys()
    posed = replace(problem, requirements=(*wanted, *ranges.values()), given=given, target=installation.target)
    return replace(posed, movable=frozenset(given.keys() - fixed)), notes


def _is_range_that_uv_finds_met(text: str, installed: Distribution) -> bool:
    same = package_name(text) == installed.name and not requirements.exact_version(text)
    return same and not Version(installed.version).is_prerelease


def _is_met(text: str, version: str) -> bool:
    wanted = Requirement(text)
    return not wanted.url and any(
        wanted.specifier.contains(each, prereleases=True) for each in (version, Version(version).base_version)
    )


def _any_version(text: str, name: str) -> str:
    """The requirement `text` as one of any version of `name`."""
    wanted = Requirement(text)
    bare = requirements.with_extras(name, wanted.extras)
    return f"{bare}; {wanted.marker}" if wanted.marker else bare


def _requirements_met(distribution: Distribution, installed: Mapping[str, Distribution]) -> Iterator[str]:
    for text in distribution.requires:
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            continue
        there = installed.get(canonicalize_name(wanted.name))
        if there is None:
            if "extra" in str(wanted.marker) and not wanted.url:
                yield str(wanted)
        elif not wanted.url and wanted.specifier.contains(there.version, prereleases=True):
            yield str(wanted)
        else:
            yield _any_version(text, wanted.name)
