"""The knowledge in matrix.yaml: stacks, import names, companions and Pythons. A user's matrix file adds to it."""

import datetime
import fnmatch
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import pydantic
from packaging.utils import canonicalize_name
from pydantic import AfterValidator, Field

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.host import bundled
from bisect_env.settings import layers, values, yamlfile
from bisect_env.settings.facts import (
    Architecture,
    Cuda,
    Cudnn,
    DeliberateChange,
    Entry,
    Framework,
    GpuRange,
    ImageFacts,
    Many,
    Name,
    Stack,
    VendorInfo,
    within,
)

FORMAT = 1
_STACK_KEYS = ("imports", "prefers", "brings", "description")
_ADDED_TO = ("same-name", "several-gpus", "builds", "rules", "switches", "deliberate")
"""Lists to whose front a user's entries go. Any other list is replaced."""
_BY_PACKAGE = ("frameworks", "vendors")
"""Sections whose keys may be spelt in any way that a package's name may, and whose entries are merged."""


@dataclass(frozen=True)
class Switch:
    """Something to set that might make a symptom go away."""

    name: str
    env: Mapping[str, str] = field(default_factory=dict)
    after_import: Mapping[str, str] = field(default_factory=dict)
    """A module, and the statement to run as soon as it has been imported."""


class Catalog(Entry):
    stacks: Mapping[str, Stack]
    imports: Mapping[str, Many[Name]]
    """The packages that provide a module, the usual one first."""
    same_name: Many[str]
    """Modules that come from the package of their own name."""
    companions: Mapping[Name, Many[Name]]
    pythons: Mapping[Annotated[str, AfterValidator(values.matching(r"3\.\d+", "3.N"))], datetime.date]
    """With the day from which compiled packages had wheels for each."""
    images: ImageFacts
    frameworks: Mapping[Name, Framework]
    cuda: Cuda
    cudnn: Cudnn
    gpus: Mapping[Architecture, GpuRange]
    # What follows has no say in resolving. It is left out of the dump, which is part of every lock's key.
    several_gpus: Many[Annotated[str, AfterValidator(values.pattern)]] = Field(exclude=True)
    conda_names: Mapping[Name, str] = Field(exclude=True)
    """conda-forge's, where they differ from the index's."""
    vendors: Mapping[Name, VendorInfo] = Field(exclude=True)
    plain_form: Mapping[str, str] = Field(exclude=True)
    """For a package whose vendor has none."""
    tags: Mapping[Name, str] = Field(exclude=True)
    """How each package's repository names a release."""
    deliberate: tuple[DeliberateChange, ...] = Field(exclude=True)

    def vendor_of(self, package: str) -> str | None:
        for name, vendor in self.vendors.items():
            if any(fnmatch.fnmatchcase(package, pattern) for pattern in vendor.packages):
                return name
        return None

    def providers(self, module: str) -> tuple[str, ...]:
        """The packages that provide `module`, the usual one first."""
        if listed := self.imports.get(module):
            return listed
        return (canonicalize_name(module),) if module in self.same_name else ()

    def alternatives(self, package: str) -> set[str]:
        """`package`, and those that provide the same module."""
        return {package}.union(*(names for names in self.imports.values() if package in names))

    @property
    def package_names(self) -> set[str]:
        return {name for module in [*self.imports, *self.same_name] for name in self.providers(module)}

    @property
    def variables(self) -> set[str]:
        """The names of all variables that a framework needs or has as a switch, or that a stack sets."""
        frameworks = self.frameworks.values()
        tables = [
            table for each in frameworks for table in (*each.environment.values(), *(s.env for s in each.switches))
        ]
        return set().union(*tables, *(stack.settings.get("env", {}) for stack in self.stacks.values()))

    def framework_of(self, package: str) -> str | None:
        return next((name for name, each in self.frameworks.items() if package in (name, *each.packages)), None)

    def frameworks_among(self, package_names: Collection[str]) -> dict[str, str]:
        """Maps each framework to the package that supplies it.

        Of tensorflow and tensorflow-cpu, the latter is meant.
        """
        found: dict[str, str] = {}
        for package in sorted(package_names, key=lambda name: (name in self.frameworks, name)):
            if framework := self.framework_of(package):
                found.setdefault(framework, package)
        return found

    def uses_gpu(self, package_names: Collection[str]) -> bool:
        found = self.frameworks_among(package_names).items()
        return any(package == name or self.frameworks[name].packages[package] for name, package in found)

    def environment(self, versions: Mapping[str, str], device_kind: str) -> Mapping[str, str]:
        """The variables that the installed frameworks need on that kind of device. None of them changes numbers."""
        variables: dict[str, str] = {}
        for name in self.frameworks_among(versions):
            for device, own in self.frameworks[name].environment.items():
                if device == device_kind:
                    variables.update(own)
        return variables

    def switches(self, versions: Mapping[str, str], device_kind: str) -> list[Switch]:
        found: dict[str, Switch] = {}
        for framework, package in self.frameworks_among(versions).items():
            for entry in self.frameworks[framework].switches:
                applies = device_kind in entry.devices and within(versions[package], entry.versions)
                if applies and all(name in versions for name in entry.needs):
                    name = entry.name or " ".join(f"{key}={value}" for key, value in entry.env.items())
                    found.setdefault(name, Switch(name, entry.env, entry.after_import))
        return list(found.values())


_SECTIONS = tuple(name.replace("_", "-") for name in Catalog.model_fields)


@dataclass(frozen=True)
class Matrix:
    catalog: Catalog
    bundled_settings: layers.Layer
    user_settings: layers.Layer


def load(user_file: Path | None) -> Matrix:
    """The bundled matrix.yaml, with the user's file laid over it."""
    documents = [yamlfile.load(path) for path in (bundled.MATRIX, user_file) if path]
    sections: dict[str, Any] = {}
    settings = []
    for document in documents:
        content = _without_format(document)
        own = {key: value for key in _SECTIONS if (value := content.pop(key, None)) is not None}
        if isinstance(own.get("stacks"), dict):
            own["stacks"] = {name: _stack(document, name, entry) for name, entry in own["stacks"].items()}
        for key in _BY_PACKAGE:
            if isinstance(own.get(key), dict):
                own[key] = {canonicalize_name(name): entry for name, entry in own[key].items()}
        sections = _overlaid(sections, own)
        settings.append(layers.parse(content, document.place, document.path.parent, _SECTIONS))
    try:
        return Matrix(Catalog.model_validate(sections), settings[0], settings[1] if user_file else {})
    except pydantic.ValidationError as error:
        raise _as_usage_error(error, documents[-1]) from None


def _without_format(document: yamlfile.Document) -> dict[str, Any]:
    """Its content, once its format is known to be readable."""
    content = dict(document.content)
    version = content.pop("format", None) or str(FORMAT)
    if version != str(FORMAT):
        raise UsageError(f"{document.place('format')}: this release reads format {FORMAT}, not {version}")
    return content


def _stack(document: yamlfile.Document, name: str, entry: Any) -> Any:
    """A stack is written as its own few keys among ordinary settings."""
    if not isinstance(entry, dict):
        raise UsageError(f"{document.place('stacks', name)}: expected keys and values")
    rest = {key: value for key, value in entry.items() if key not in _STACK_KEYS}
    settings = layers.parse(rest, lambda key: document.place("stacks", name, key), document.path.parent, _STACK_KEYS)
    if names := layers.secrets(settings):
        raise UsageError(
            f"{document.place('stacks', name, 'env')}: {names[0]} has no value",
            "A stack cannot pass your own variables on. Name it in the file's own `env`, or with --env.",
        )
    return {**{key: entry[key] for key in _STACK_KEYS if key in entry}, "settings": settings}


def _overlaid(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    merged = {**under, **{key: _overlaid(under.get(key), value) for key, value in over.items()}}
    for key in _ADDED_TO:
        added = [over[key]] if isinstance(over.get(key), str) else over.get(key)
        if isinstance(under.get(key), list) and isinstance(added, list):
            merged[key] = added + under[key]
    return merged


def _as_usage_error(error: pydantic.ValidationError, document: yamlfile.Document) -> UsageError:
    first = error.errors()[0]
    keys = [str(key) for key in first["loc"]]
    if first["type"] != "extra_forbidden":
        return UsageError(f"{document.place(*keys)}: {first['msg'].removeprefix('Value error, ')}")
    known = [each.alias or name for entry in Entry.__subclasses__() for name, each in entry.model_fields.items()]
    return UsageError(f"{document.place(*keys)}: unknown key '{keys[-1]}'", did_you_mean(keys[-1], known))
