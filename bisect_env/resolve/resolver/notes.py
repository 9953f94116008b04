"""How a lock departs from its request, each as words that follow the release's name."""

from collections.abc import Iterator, Mapping

from bisect_env.resolve.resolver.frameworks import VENDOR_UNREACHABLE, BuildSolution
from bisect_env.settings.catalog import Catalog


def on_departures(
    catalog: Catalog, pins: Mapping[str, str], cutoff: str | None, solved: BuildSolution
) -> Iterator[str]:
    """`pins` and `cutoff` are those that were asked for."""
    for choice in solved.choices:
        if choice.passed_over == VENDOR_UNREACHABLE:
            yield f"has the usual build of {choice}, as {VENDOR_UNREACHABLE}"
    kept = catalog.frameworks_among(pins)
    for name in sorted(pins.keys() - kept.values()):
        if framework := catalog.framework_of(name):
            yield f"has {kept[framework]} and not {name} {pins[name]}, as they would overwrite each other"
    if solved.forced:
        yield f"keeps {', '.join(solved.forced)} as listed, although their declared requirements conflict"

    problem, versions = solved.solution.problem, solved.solution.versions
    if cutoff and problem.cutoff is None:
        yield "has today's dependencies, as those of its own day have no solution"
        return
    for name in sorted(problem.cutoffs.keys() & versions.keys()):
        if later := problem.cutoffs[name]:
            yield f"has {name} {versions[name]}, of {later[:10]}, as no earlier one fits"
        else:
            yield f"has {name} {versions[name]}, the newest, as its index gives no dates"
