"""The processes of one sample: the probe runs on each device and in each variant, so that these can be compared."""

import itertools

from bisect_env.errors import UsageError
from bisect_env.model.environment import Gpu
from bisect_env.model.probe import Probe
from bisect_env.model.run import Mode
from bisect_env.settings.schema import Settings


def plan(settings: Settings, probe: Probe, gpu: Gpu | None) -> tuple[Mode, ...]:
    _check_flags(settings, gpu)
    has_own_criterion = settings.metric is not None or settings.bad_if or settings.baseline
    by_default = settings.check is None and probe.is_function and not has_own_criterion
    devices: list[str] = [gpu.kind if gpu else "cpu"]
    if gpu and (settings.check == "devices" or by_default):
        devices.insert(0, "cpu")
    combinations = itertools.product(*settings.variants.values())
    variants = [dict(zip(settings.variants, each, strict=True)) for each in combinations]
    copies = range(2 if settings.check == "unstable" else 1)
    return tuple(itertools.starmap(Mode, itertools.product(devices, variants, copies)))


def _check_flags(settings: Settings, gpu: Gpu | None) -> None:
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
