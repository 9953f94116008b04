"""Reads uv.lock, poetry.lock and pylock.toml. Every extra and group counts as installed."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from packaging.utils import canonicalize_name
from packaging.version import Version

from bisect_env.errors import UsageError
from bisect_env.resolve import markers
from bisect_env.resolve.listing import EDITABLE, LOCAL, MAX_PINS, PROJECT, Listing
from bisect_env.resolve.markers import Pythons
from bisect_env.settings import tomlfile

Table = Mapping[str, Any]
Placed = Sequence[tuple[str, Table]]
"""Each package's table, with its file and line."""
_NOWHERE: Pythons = frozenset()


def read(path: Path, text: str) -> Listing:
    document = tomlfile.loads(text, str(path))
    with _blaming(str(path)):
        if "lock-version" in document:
            _check_format(path, document["lock-version"], 1)
            return _pylock(document, _placed(path, text, document.get("packages", [])))
        if "content-hash" in document.get("metadata", {}):
            _check_format(path, document["metadata"].get("lock-version", "1.0"), 2)
            return _poetry(document, _placed(path, text, document.get("package", [])))
        if "version" in document and "package" in document:
            _check_format(path, document["version"], 1)
            return _uv(document, _placed(path, text, document["package"]))
    raise UsageError(f"{path} is not a uv.lock, poetry.lock or pylock.toml", "Give the lock file, or a `pip freeze`.")


@contextlib.contextmanager
def _blaming(place: str) -> Iterator[None]:
    """A table of the wrong shape fails wherever it is first used."""
    try:
        yield
    except KeyError as error:
        raise UsageError(f"{place}: {error} is missing") from None
    except ValueError as error:
        raise UsageError(f"{place}: {''.join(str(error).splitlines()[:1])[:200]}") from None
    except (TypeError, AttributeError):
        raise UsageError(f"{place}: a value here is not of the type that the lock's format gives it") from None


def _check_format(path: Path, version: object, newest: int) -> None:
    if Version(str(version)).major > newest:
        raise UsageError(f"{path}: format {version} is newer than this release reads", "Export it as requirements.")


def _placed(path: Path, text: str, packages: Sequence[Table]) -> Placed:
    if len(packages) > MAX_PINS:
        raise ValueError(f"it has more than the limit of {MAX_PINS} packages")
    lines = [number for number, line in enumerate(text.split("\n"), 1) if re.match(r"\s*\[\[packages?\]\]", line)]
    places = [f"{path}, line {line}" for line in lines] if len(lines) == len(packages) else [str(path)] * len(packages)
    placed = list(zip(places, packages, strict=True))
    for place, package in placed:
        with _blaming(place):
            canonicalize_name(package["name"], validate=True)
    return placed


def _for_pythons(specifier: str | None) -> Listing:
    if not (pythons := markers.allowed_by(specifier)):
        raise ValueError(f"no Python from 3.{min(markers.ALL)} on meets '{specifier}'")
    return Listing(pythons=pythons)


def _any_of(texts: Sequence[str | None]) -> Pythons:
    return _NOWHERE.union(*map(markers.holds_on, texts)) if texts else markers.ALL


def _url(address: str, subdirectory: str | None) -> str:
    return f"{address}#subdirectory={subdirectory}" if subdirectory else address


def _checkout(kind: str, address: str, commit: str, subdirectory: str | None) -> str:
    address = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", address.removeprefix(f"{kind}+"))
    return _url(f"{kind}+{address}@{commit}", subdirectory)


def _pylock(document: Table, packages: Placed) -> Listing:
    listing = _for_pythons(document.get("requires-python"))
    for place, package in packages:
        with _blaming(place):
            name, pythons = package["name"], markers.holds_on(package.get("marker"))
            source = package.get("vcs") or package.get("archive") or package.get("directory")
            if source is None:
                listing.add_version(name, package["version"], place, pythons)
            elif "url" not in source or source["url"].startswith("file:"):
                reason = PROJECT if source.get("path") == "." else EDITABLE if source.get("editable") else LOCAL
                listing.leave_out(name, reason)
            elif "vcs" in package:
                url = _checkout(source["type"], source["url"], source["commit-id"], source.get("subdirectory"))
                listing.add_url(name, url, place, pythons)
            else:
                listing.add_url(name, _url(source["url"], source.get("subdirectory")), place, pythons)
    return listing


def _poetry(document: Table, packages: Placed) -> Listing:
    listing = _for_pythons(document["metadata"].get("python-versions"))
    has_markers = Version(document["metadata"].get("lock-version", "1.0")) >= Version("2.1")
    inferred = None if has_markers else _poetry_pythons(packages)
    for index, (place, package) in enumerate(packages):
        with _blaming(place):
            name, source = package["name"], package.get("source", {})
            pythons = _poetry_marked(package) if inferred is None else inferred[index]
            if source.get("type") in ("directory", "file"):
                listing.leave_out(name, EDITABLE if package.get("develop") else LOCAL)
            elif source.get("type") == "git":
                commit = source.get("resolved_reference") or source["reference"]
                listing.add_url(
                    name, _checkout("git", source["url"], commit, source.get("subdirectory")), place, pythons
                )
            elif source.get("type") == "url":
                listing.add_url(name, _url(source["url"], source.get("subdirectory")), place, pythons)
            else:
                listing.add_version(name, package["version"], place, pythons)
    return listing


def _poetry_marked(package: Table) -> Pythons:
    marker = package.get("markers")
    return _any_of([marker.get(group) for group in package["groups"]] if isinstance(marker, dict) else [marker])


def _poetry_pythons(packages: Placed) -> list[Pythons]:
    """Before format 2.1 only dependencies have markers, and of two versions the newest that fits is installed."""
    names = [canonicalize_name(package["name"]) for _, package in packages]
    needs: dict[str, list[tuple[int, Pythons]]] = {}
    for index, (place, package) in enumerate(packages):
        with _blaming(place):
            for name, wanted in package.get("dependencies", {}).items():
                tables = wanted if isinstance(wanted, list) else [wanted]
                marked = [table.get("markers") if isinstance(table, dict) else None for table in tables]
                needs.setdefault(canonicalize_name(name), []).append((index, _any_of(marked)))
    found, taken = [_NOWHERE] * len(packages), dict.fromkeys(names, _NOWHERE)
    for index in sorted(range(len(packages)), key=lambda at: Version(packages[at][1]["version"]), reverse=True):
        found[index] = markers.allowed_by(packages[index][1].get("python-versions")) - taken[names[index]]
        taken[names[index]] |= found[index]
    while True:
        needed = {name: _NOWHERE.union(*(found[by] & on for by, on in edges)) for name, edges in needs.items()}
        narrowed = [pythons & needed.get(name, markers.ALL) for name, pythons in zip(names, found, strict=True)]
        if narrowed == found:
            return found
        found = narrowed


def _uv(document: Table, packages: Placed) -> Listing:
    listing = _for_pythons(document.get("requires-python"))
    for (place, package), pythons in zip(packages, _uv_pythons(document.get("manifest", {}), packages), strict=True):
        with _blaming(place):
            name, source = package["name"], package["source"]
            if "registry" in source:
                listing.add_version(name, package["version"], place, pythons)
            elif "git" in source:
                parts = urlsplit(source["git"])
                address = parts._replace(query="", fragment="").geturl()
                [subdirectory] = parse_qs(parts.query).get("subdirectory", [""])
                listing.add_url(name, _checkout("git", address, parts.fragment, subdirectory), place, pythons)
            elif "url" in source:
                listing.add_url(name, _url(source["url"], source.get("subdirectory")), place, pythons)
            else:
                reason = PROJECT if "." in source.values() else EDITABLE if "editable" in source else LOCAL
                listing.leave_out(name, reason)
    return listing


def _uv_pythons(manifest: Table, packages: Placed) -> list[Pythons]:
    """uv marks dependencies and not packages, so each package holds wherever a path from the project leads to it."""
    by_name: dict[str, list[int]] = {}
    forks, edges, roots = [], [], [*manifest.get("requirements", ())]
    for index, (place, package) in enumerate(packages):
        with _blaming(place):
            by_name.setdefault(package["name"], []).append(index)
            forks.append(_any_of(package.get("resolution-markers", ())))
            optional = [
                *package.get("optional-dependencies", {}).values(),
                *package.get("dev-dependencies", {}).values(),
            ]
            edges.append([edge for some in (package.get("dependencies", ()), *optional) for edge in some])
            if "." in package["source"].values() or package["name"] in manifest.get("members", ()):
                roots.append({"name": package["name"]})
    roots += [edge for group in manifest.get("dependency-groups", {}).values() for edge in group]
    found = [_NOWHERE] * len(packages)
    queue = [(edge, markers.ALL) for edge in roots or ({"name": name} for name in by_name)]
    for edge, pythons in queue:
        for index in by_name.get(edge["name"], ()):
            is_meant = all(edge[key] == packages[index][1].get(key) for key in ("version", "source") if key in edge)
            if is_meant and (new := (pythons & markers.holds_on(edge.get("marker")) & forks[index]) - found[index]):
                found[index] |= new
                queue += [(onward, new) for onward in edges[index]]
    return found
