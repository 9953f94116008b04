"""The ways in which the probe runs in each environment, so that it can be held against itself."""

import itertools

from bisect_env.errors import UsageError
from bisect_env.model.environment import Gpu
from bisect_env.model.probe import Probe
from bisect_env.model.run import Leg
from bisect_env.settings.schema import Settings


def plan(settings: Settings, probe: Probe, gpu: Gpu | None) -> tuple[Leg, ...]:
    check = settings.check
    if check == "devices" and gpu is None:
        raise UsageError("--check devices compares a GPU with the CPU, and this run has no GPU")
    if check == "variants" and not any(len(values) > 1 for values in settings.variants.values()):
        raise UsageError("--check variants needs variants", "Give them as --variants mode=eager,graph.")
    if check == "metric" and settings.metric is None:
        raise UsageError("--check metric needs --metric", "Try --metric time.")
    for flag, given in (("--bad-if", settings.bad_if), ("--baseline", settings.baseline)):
        if given and check not in (None, "values"):
            raise UsageError(
                f"{flag} judges the values, which --check {check} does not watch", "Leave one of them out."
            )
    if settings.bad_if and settings.baseline:
        raise UsageError("--bad-if and --baseline both say which values are right", "Leave one of them out.")
    has_a_standard = settings.metric is not None or settings.bad_if or settings.baseline
    twinned = check == "devices" or (check is None and probe.is_function and not has_a_standard)
    devices = ["cpu"] if gpu is None else ["cpu", gpu.kind] if twinned else [gpu.kind]
    variants = [
        dict(zip(settings.variants, each, strict=True)) for each in itertools.product(*settings.variants.values())
    ]
    copies = range(2 if check == "unstable" else 1)
    return tuple(itertools.starmap(Leg, itertools.product(devices, variants, copies)))
