"""The shape of what matrix.yaml says about frameworks, their builds and the GPU libraries below them."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from bisect_env.settings import values

T = TypeVar("T")
Many = Annotated[tuple[T, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])]
Name = Annotated[str, AfterValidator(lambda name: str(canonicalize_name(name, validate=True)))]
Range = Annotated[str, AfterValidator(lambda text: str(SpecifierSet(text)))]
Variables = Mapping[Annotated[str, AfterValidator(values.name)], Annotated[str, AfterValidator(values.variable_value)]]
Device = Literal["cpu", "cuda", "rocm"]


def within(version: str | Version, versions: str) -> bool:
    """Local tags and pre-release marks do not count: a vendor's 2.4.0a0+git is a 2.4.0."""
    try:
        return not versions or Version(str(version)).base_version in SpecifierSet(versions)
    except InvalidVersion:
        return False


class Entry(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, alias_generator=lambda name: name.rstrip("_").replace("_", "-")
    )


class SwitchEntry(Entry):
    name: str = ""
    """By default, its variables as NAME=value."""
    versions: Range = ""
    devices: Many[Device] = ("cpu", "cuda", "rocm")
    env: Variables = Field(default_factory=dict)
    after_import: Mapping[str, str] = Field(default_factory=dict)
    needs: Many[Name] = ()
    """Packages without which it does nothing."""
    source: str = ""


class Framework(Entry):
    packages: Mapping[Name, Many[Device]] = Field(default_factory=dict)
    """The other names that it is published under, each with the kinds of GPU that it can use."""
    environment: Mapping[Device, Variables] = Field(default_factory=dict)
    switches: tuple[SwitchEntry, ...] = ()
