"""Which files of a release a given Python can install."""

import functools
from collections.abc import Iterable

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from bisect_env.model.environment import Target
from bisect_env.supply import uv
from bisect_env.supply.pages import File

_LEGACY_PLATFORMS = ("manylinux2014", "manylinux2010", "manylinux1")


def usable(files: Iterable[File], python: str, target: Target) -> list[File]:
    """The wheels that `python` can install on `target`."""
    accepted = _accepted_tags(python, target)
    return [file for file in files if file.is_wheel and _tags(file.filename) & accepted and allows(file, python)]


def allows(file: File, python: str) -> bool:
    """Tells whether the file's Requires-Python admits this Python."""
    return _allows(file.requires_python or "", python)


def fits_any_python(file: File) -> bool:
    """Its tags say nothing of which Pythons existed when it was made."""
    return not file.is_wheel or any(tag.abi in ("none", "abi3") for tag in _tags(file.filename))


@functools.cache
def _allows(requires_python: str, python: str) -> bool:
    try:
        return f"{python}.99" in SpecifierSet(requires_python)
    except InvalidSpecifier:  # old releases wrote such things as >=3.6.*
        return True


@functools.cache
def _tags(filename: str) -> frozenset[tags.Tag]:
    return parse_wheel_filename(filename)[3]


@functools.cache
def _accepted_tags(python: str, target: Target) -> frozenset[tags.Tag]:
    version = Version(python).release
    minors = range(uv.glibc_minor(target), 4, -1)
    levels = [*(f"manylinux_2_{minor}" for minor in minors), *_LEGACY_PLATFORMS, "linux"]
    platforms = [f"{level}_{target.machine}" for level in levels]
    interpreter = f"cp{version[0]}{version[1]}"
    abi = interpreter + ("m" if version < (3, 8) else "")
    return frozenset(
        [*tags.cpython_tags(version, [abi], platforms), *tags.compatible_tags(version, interpreter, platforms)]
    )
