# /// script
# dependencies = ["numpy"]
#
# [tool.bisect-env]
# stack = "jax"
# variants = { jit = ["off", "on"] }
# ///
"""An ocean model's boolean land masks, with and without jit, against numpy.

Follows https://github.com/jax-ml/jax/issues/22382, where the jitted kernel was wrong on CUDA.
"""

from collections import OrderedDict

import jax
import jax.numpy as jnp
import numpy as np

NAMES = ["water", "east_open", "north_open"]


def make_problem(gpu):
    """Return a depth map and the number of levels. The map counts levels from 1 at the deepest; 0 is land."""
    nx, ny, levels = (364, 164, 115) if gpu else (34, 46, 15)
    return np.random.RandomState(0).randint(0, levels + 1, (nx, ny)).astype("int32"), levels


def build_masks(floor, water):
    # As in the report, both slice updates start from one array and all three arrays leave the kernel.
    floor = floor[:, :, None]
    water = water.at[...].set(jnp.logical_and(floor > 0, floor - 1 <= jnp.arange(water.shape[2])))
    east_open = water.at[:-1].set(jnp.logical_and(water[:-1], water[1:]))
    north_open = water.at[:, :-1].set(jnp.logical_and(water[:, :-1], water[:, 1:]))
    return water, east_open, north_open


def probe(gpu=False, jit="on"):
    floor, levels = make_problem(gpu)
    kernel = {"off": build_masks, "on": jax.jit(build_masks)}[jit]
    masks = kernel(jnp.asarray(floor), jnp.zeros((*floor.shape, levels), dtype=bool))
    return OrderedDict(zip(NAMES, map(np.asarray, masks)))


def reference(gpu=False):
    floor, levels = make_problem(gpu)
    water = np.stack([(floor > 0) & (floor <= level) for level in range(1, levels + 1)], axis=2)
    east_open, north_open = water.copy(), water.copy()
    east_open[:-1] &= water[1:]
    north_open[:, :-1] &= water[:, 1:]
    return OrderedDict(zip(NAMES, [water, east_open, north_open]))
