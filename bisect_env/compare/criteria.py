"""The user's rules for judging."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bisect_env.model.finding import Symptom

Read = Callable[[str], Any]
"""The bytes of a blob, as a buffer, by its digest."""

# As a share of an output's magnitude. Float32 noise in real releases reaches 6e-6, real changes start at 3.6e-4.
# Python's own floats count as float32: most were computed in it and converted.
_RTOL = {"float64": 1e-9, "complex128": 1e-9, "float128": 1e-9, "complex256": 1e-9, "float16": 5e-3, "bfloat16": 4e-2}
_FLOAT32_RTOL = 5e-5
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

    @property
    def strict(self) -> bool:
        """The user chose the tolerance, so nothing stretches it."""
        return self.rtol is not None or self.atol is not None

    @property
    def metric_pattern(self) -> re.Pattern[str] | None:
        try:
            pattern = re.compile(self.metric or "", re.MULTILINE)
        except re.error:  # an output's name, such as `result[0]`, need not be a pattern
            return None
        return pattern if pattern.groups else None

    def watches(self, symptom: Symptom) -> bool:
        return self.check in (None, symptom) and (symptom != "metric" or self.metric is not None)

    def rtol_for(self, *dtypes: str) -> float:
        """The tolerance of the coarsest of `dtypes`, unless the user has set one."""
        if self.rtol is not None:
            return self.rtol
        tiny = ("float8", "float6_", "float4_")
        return max(_TINY_FLOAT_RTOL if name.startswith(tiny) else _RTOL.get(name, _FLOAT32_RTOL) for name in dtypes)
