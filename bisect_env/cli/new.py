"""`new`: writes a probe to start from."""

import json
import shlex
from pathlib import Path

from bisect_env.cli import terminal
from bisect_env.errors import UsageError, did_you_mean
from bisect_env.settings import catalog
from bisect_env.settings.layers import Layer

_SCAFFOLD = '''\
# /// script
# dependencies = ["numpy"]
#
# [tool.bisect-env]
{settings}
# ///
"""The smallest computation that shows the change."""

import numpy as np


def make_inputs():
    # RandomState gives the same numbers in every release. A framework's own seeds do not.
    rng = np.random.RandomState(0)
    return rng.randn(8, 16).astype("float32"), rng.randn(16, 4).astype("float32")


def probe():
    """Replace this with your framework's code. Return arrays, tensors or numbers, in order of computation."""
    x, weights = make_inputs()
    return {{"y": np.tanh(x.dot(weights))}}


def reference():
    """The right answer, so that a change can be called a fault or a fix. Delete this if you have none."""
    x, weights = (array.astype("float64") for array in make_inputs())
    return {{"y": np.tanh(x.dot(weights))}}
'''


def main(name: str, flags: Layer, matrix_file: Path | None) -> int:
    path = Path(name if name.endswith(".py") else f"{name}.py")
    stacks, stack = catalog.load(matrix_file).catalog.stacks, flags.get("stack")
    if stack is not None and stack not in stacks:
        raise UsageError(f"unknown stack '{stack}'", did_you_mean(stack, stacks))
    chosen = {key: flags[key] for key in ("stack", "axis") if flags.get(key)} or {"axis": "numpy>=1.26"}
    lines = [f"# {key} = {json.dumps(value)}" for key, value in chosen.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as stream:
            stream.write(_SCAFFOLD.format(settings="\n".join(lines)))
    except FileExistsError:
        raise UsageError(f"{path} exists already") from None
    terminal.out(f"Wrote {path}. Put your computation in probe(), then: bisect-env run {shlex.quote(str(path))}")
    return 0
