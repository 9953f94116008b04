"""Which GPU a question is about, if any."""

from collections.abc import Callable

from bisect_env.errors import UsageError
from bisect_env.host import gpus
from bisect_env.investigate.question import Question
from bisect_env.model.environment import Gpu
from bisect_env.settings import layers
from bisect_env.settings.schema import Settings

_IMPLIED_BY_AXIS = {"cuda": "cuda", "cudnn": "cuda", "rocm": "rocm"}


def to_run_on(question: Question, tell: Callable[[str], None]) -> Gpu | None:
    settings = question.settings
    if settings.for_gpu or settings.for_driver:
        raise UsageError("--for-gpu and --for-driver plan for another host: they go with `matrix` and `build`")
    device = _named(settings)
    if device == "auto":
        return _if_useful(question, tell)
    return None if device == "cpu" else gpus.choose(device)


def to_plan_for(question: Question, tell: Callable[[str], None]) -> Gpu | None:
    """It need not be here."""
    settings = question.settings
    device, elsewhere = _named(settings), settings.for_gpu or settings.for_driver
    if device == "cpu" or (device == "auto" and not elsewhere):
        return None if device == "cpu" else _if_useful(question, tell)
    is_amd = device.startswith("rocm") or (settings.for_gpu or "").startswith("gfx")
    planned = Gpu("rocm" if is_amd else "cuda", architecture=settings.for_gpu, driver=settings.for_driver)
    return planned if elsewhere else next((gpu for gpu in gpus.detect() if gpu.kind == planned.kind), planned)


def _named(settings: Settings) -> str:
    implied = (_IMPLIED_BY_AXIS[name] for name in layers.axis_names(settings) if name in _IMPLIED_BY_AXIS)
    return next(implied, "auto") if settings.device == "auto" else settings.device


def _if_useful(question: Question, tell: Callable[[str], None]) -> Gpu | None:
    """A GPU that the probe leaves idle would make every run untestable."""
    settings, catalog, found = question.settings, question.catalog, gpus.detect()
    imported = [name for module in question.probe.imports for name in catalog.providers(module)]
    packages = [*layers.axis_names(settings), *map(layers.package_name, settings.with_), *imported]
    if found and (settings.check == "devices" or catalog.uses_gpu(packages)):
        tell(f"Using the GPU {found[0].name}; --device cpu keeps to the CPU.")
        return found[0]
    tell(f"Using the CPU, as {'no package here is known to use a GPU' if found else 'there is no GPU'}.")
    return None
