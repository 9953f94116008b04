"""What the user should know of how an axis was laid out."""

from collections.abc import Iterable, Iterator, Mapping

from packaging.version import Version

from bisect_env.model.environment import Gpu
from bisect_env.resolve import requirements
from bisect_env.resolve.builds import Choice, compatibility
from bisect_env.resolve.builds.compatibility import LIBRARY_NAMES
from bisect_env.resolve.plan.cells import Fit
from bisect_env.resolve.plan.draft import Drafts
from bisect_env.settings.catalog import Catalog


def on_holding(axis: str, package: str, drafts: Drafts, fits: Mapping[str, Fit]) -> Iterator[str]:
    pins = {value: requirements.pins(drafts[value].requirements).get(package) for value in fits}
    tested = {value: version for value, version in pins.items() if not fits[value].excluded} or pins
    if len(set(tested.values())) > 1:
        name = LIBRARY_NAMES.get(axis, axis)
        pairs = ", ".join(f"{version} on {value}" for value, version in tested.items())
        yield f"{package} follows {name}, as no one release is built for all of it, so either may be to blame: {pairs}."
    elif version := next(iter(tested.values())):
        yield f"{package} is held at {version}."
        built_for = {choice.build.cuda for fit in fits.values() for choice in fit.choices if not choice.build.floats}
        if axis == "cuda" and len(built_for) > 1:
            yield f"Each CUDA release has its own build of {package}, which may also bring another cuDNN."


def on_builds(catalog: Catalog, gpu: Gpu | None, fits: Iterable[Fit]) -> Iterator[str]:
    """One note for all the releases of a package that it is true of."""
    if gpu is None:
        return
    versions_by_note: dict[tuple[str, str], list[Version]] = {}
    for choice in (choice for fit in fits for choice in fit.choices):
        for note in _on_build(catalog, gpu, choice):
            versions_by_note.setdefault((choice.package, note), []).append(choice.version)
    for (package, note), versions in versions_by_note.items():
        first, last = min(versions), max(versions)
        yield f"{package} {first}: {note}." if first == last else f"{package} {first} to {last}: {note}."


def _on_build(catalog: Catalog, gpu: Gpu, choice: Choice) -> Iterator[str]:
    build = choice.build
    if choice.passed_over:
        library = f"{LIBRARY_NAMES[gpu.kind]} {build.cuda or build.rocm}"
        yield f"takes its {library} build, as the usual one {choice.passed_over}"
    if build.cuda and compatibility.needs_jit(catalog, gpu, build, build.cuda):
        yield f"has no code for {gpu.architecture}, so the driver compiles it, and a first run can take half an hour"
    if build.rocm and not choice.keeps_name:
        yield f"runs as {choice.installed[0]}, each release of which is built for one ROCm, which moves with it"
