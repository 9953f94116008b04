"""The user's rules for judging."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from bisect_env.compare import thresholds
from bisect_env.compare.thresholds import Threshold
from bisect_env.model.finding import Symptom
from bisect_env.model.probe import Probe

Read = Callable[[str], Any]
"""The bytes of a blob, as a buffer, by its digest."""
_ByPattern = tuple[tuple[str, float], ...]
"""Tolerances for the outputs that each pattern names. The last that fits holds."""

# As a share of an output's magnitude. Float32 noise in real releases reaches 6e-6, real changes start at 3.6e-4.
# Python's own floats count as float32: most were computed in it and converted.
_RTOL = {"float64": 1e-9, "complex128": 1e-9, "float128": 1e-9, "complex256": 1e-9, "float16": 5e-3, "bfloat16": 4e-2}
FLOAT32_RTOL = 5e-5
_TINY_FLOAT_RTOL = 0.25


@dataclass(frozen=True)
class Criteria:
    check: Symptom | None = None
    rtol: float | None = None
    atol: float | None = None
    match: str | None = None
    ignore: tuple[str, ...] = ()
    metric: str | None = None
    """`time`, `memory`, an output's name, or a pattern with one group."""
    ratio: float = 2.0
    rtols: _ByPattern = ()
    atols: _ByPattern = ()
    bad_if: tuple[Threshold, ...] = ()
    baseline: bool = False
    keeps_files: bool = False
    no_seed: bool = False
    seeds_itself: bool = False
    reads_clock: bool = False

    @classmethod
    def of(cls, settings: Any, probe: Probe) -> "Criteria":
        """Copies the settings and the probe's facts that bear on judging, so that `compare` need not import them."""
        (rtol, rtols), (atol, atols) = _tolerances(settings.rtol), _tolerances(settings.atol)
        return cls(
            check=settings.check,
            rtol=rtol,
            atol=atol,
            match=settings.match,
            ignore=settings.ignore,
            metric=settings.metric,
            ratio=settings.ratio,
            rtols=rtols,
            atols=atols,
            bad_if=tuple(map(thresholds.parse, settings.bad_if)),
            baseline=settings.baseline is not None,
            keeps_files=bool(settings.output),
            no_seed=settings.no_seed,
            seeds_itself=probe.seeds_itself,
            reads_clock=probe.reads_clock,
        )

    def for_output(self, name: str) -> "Criteria":
        """Returns a copy whose `rtol` and `atol` are those that apply to this output."""
        if not (self.rtols or self.atols):
            return self
        rtol, atol = _last_match(self.rtols, name, self.rtol), _last_match(self.atols, name, self.atol)
        return replace(self, rtol=rtol, atol=atol, rtols=(), atols=())

    def has_own_tolerance(self, name: str) -> bool:
        """A tolerance that names an output holds even if that is of integers."""
        return any(matches_output(pattern, name) for pattern, _ in (*self.rtols, *self.atols))

    @property
    def compares_versions(self) -> bool:
        """Nothing else says what the values should be, so any change in them is a boundary."""
        return self.watches("values") and not (self.bad_if or self.baseline)

    @property
    def strict(self) -> bool:
        """The user chose the tolerance, so nothing stretches it."""
        return self.rtol is not None or self.atol is not None or bool(self.rtols or self.atols)

    @property
    def metric_pattern(self) -> re.Pattern[str] | None:
        try:
            pattern = re.compile(self.metric or "", re.MULTILINE)
        except re.error:  # an output's name, such as `result[0]`, need not be a pattern
            return None
        return pattern if pattern.groups else None

    def watches(self, symptom: Symptom) -> bool:
        if symptom == "unstable" and self.bad_if:  # numbers may drift as they like, so long as they are not bad
            return False
        return self.check in (None, symptom) and (symptom != "metric" or self.metric is not None)

    def rtol_for(self, *dtypes: str) -> float:
        """The tolerance of the coarsest of `dtypes`, unless the user has set one."""
        if self.rtol is not None:
            return self.rtol
        tiny = ("float8", "float6_", "float4_")
        return max(_TINY_FLOAT_RTOL if name.startswith(tiny) else _RTOL.get(name, FLOAT32_RTOL) for name in dtypes)


def matches_output(pattern: str, output: str) -> bool:
    """Whether `pattern` is the output's name, a glob for it, or its container: `layers` for `layers[0]`."""
    is_inside = output.startswith((f"{pattern}.", f"{pattern}[", f"{pattern}:"))
    return output == pattern or is_inside or fnmatchcase(output, pattern)


def _last_match(tolerances: _ByPattern, output: str, default: float | None) -> float | None:
    return next((amount for pattern, amount in reversed(tolerances) if matches_output(pattern, output)), default)


def _tolerances(texts: Sequence[str]) -> tuple[float | None, _ByPattern]:
    """Splits texts such as `1e-4` and `logits=1e-2` into the tolerance for every output and those for named ones."""
    pairs = [(output, float(amount)) for output, _, amount in (text.rpartition("=") for text in texts)]
    return dict(pairs).get(""), tuple(pair for pair in pairs if pair[0])
