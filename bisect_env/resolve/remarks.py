"""What the user should know of how an axis was laid out, and of how a lock departs from its request."""

from collections.abc import Iterator, Mapping, Sequence

from bisect_env.model.environment import Gpu
from bisect_env.resolve import hardware, requirements
from bisect_env.resolve.builds import Choice
from bisect_env.resolve.cells import Fit
from bisect_env.resolve.draft import Draft
from bisect_env.resolve.frameworks import UNREACHABLE, Built
from bisect_env.resolve.hardware import NAMES
from bisect_env.resolve.relax import Solution
from bisect_env.settings.catalog import Catalog


def on_holding(axis: str, package: str, drafts: Mapping[str, Draft], fits: Sequence[Fit]) -> Iterator[str]:
    pins = {value: requirements.pins(draft.requirements).get(package) for value, draft in drafts.items()}
    tested = {value: pins[value] for value, fit in zip(drafts, fits, strict=True) if not fit.excluded} or pins
    if len(set(tested.values())) > 1:
        name, pairs = NAMES.get(axis, axis), ", ".join(f"{version} on {value}" for value, version in tested.items())
        yield f"{package} follows {name}, as no one release is built for all of it, so either may be to blame: {pairs}."
    elif version := next(iter(tested.values())):
        yield f"{package} is held at {version}."
        tags = {choice.build.cuda for fit in fits for choice in fit.choices if not choice.build.floats}
        if axis == "cuda" and len(tags) > 1:
            yield f"Each CUDA release has its own build of {package}, which may also bring another cuDNN."


def on_builds(catalog: Catalog, gpu: Gpu | None, fits: Sequence[Fit]) -> Iterator[str]:
    groups: dict[str, list[Choice]] = {}
    for choice in (choice for fit in fits for choice in fit.choices):
        for remark in _on_build(catalog, gpu, choice) if gpu else ():
            groups.setdefault(remark, []).append(choice)
    for remark, choices in groups.items():
        first, last = (pick(choice.version for choice in choices) for pick in (min, max))
        yield f"{choices[0].package} {first}{f' to {last}' if last != first else ''}: {remark}."


def on_frameworks(catalog: Catalog, pins: Mapping[str, str], built: Built) -> Iterator[str]:
    for choice in (each for each in built.choices if each.passed_over == UNREACHABLE):
        yield f"has the usual build of {choice}, as {UNREACHABLE}"
    meant = catalog.frameworks_among(pins)
    for name in sorted(pins.keys() - meant.values()):
        if framework := catalog.framework_of(name):
            yield f"has {meant[framework]} and not {name} {pins[name]}, as they would overwrite each other"


def on_cutoffs(solution: Solution, asked: str | None) -> list[str]:
    problem, versions = solution.problem, solution.versions
    if asked and problem.cutoff is None:
        return ["has today's dependencies, as those of its own day have no solution"]
    return [
        f"has {name} {versions[name]}, "
        + (f"of {cutoff[:10]}, as no earlier one fits" if cutoff else "the newest, as its index gives no dates")
        for name, cutoff in sorted(problem.cutoffs.items())
        if name in versions
    ]


def _on_build(catalog: Catalog, gpu: Gpu, choice: Choice) -> Iterator[str]:
    build = choice.build
    if choice.passed_over:
        yield f"takes its {NAMES[gpu.kind]} {build.cuda or build.rocm} build, as the usual one {choice.passed_over}"
    if build.cuda and hardware.compiles_first(catalog, gpu, build, build.cuda):
        yield f"has no code for {gpu.architecture}, so the driver compiles it, and a first run can take half an hour"
    if build.rocm and choice.installed[0] != choice.package:
        yield f"runs as {choice.installed[0]}, each release of which is built for one ROCm, which moves with it"
