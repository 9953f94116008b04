"""Small questions about PEP 508 requirements."""

from collections.abc import Iterable

from packaging.requirements import Requirement

from bisect_env.settings.layers import package_name


def exact_version(text: str) -> str | None:
    specifiers = list(Requirement(text).specifier)
    return next(
        (each.version for each in specifiers if each.operator in ("==", "===") and "*" not in each.version), None
    )


def pins(requirements: Iterable[str]) -> dict[str, str]:
    return {package_name(text): version for text in requirements if (version := exact_version(text))}


def pin(name: str, version: object, extras: Iterable[str] = ()) -> str:
    listed = ",".join(sorted(extras))
    return f"{name}[{listed}]=={version}" if listed else f"{name}=={version}"
