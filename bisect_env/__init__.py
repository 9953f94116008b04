"""Find the version that changed a computation.

>>> result = bisect_env.run("train.py", axis="torch>=2.1")
>>> result.boundaries[0].culprits, result.constraints
"""

from bisect_env.api import Result, load, run, sweep
from bisect_env.errors import BisectEnvError, UsageError
from bisect_env.model.finding import Boundary, Change, Difference, Verdict

__all__ = [
    "BisectEnvError",
    "Boundary",
    "Change",
    "Difference",
    "Result",
    "UsageError",
    "Verdict",
    "load",
    "run",
    "sweep",
]
