"""Earlier names of `Supplies.create` and `inherit.describe`."""

from bisect_env.backends.base import Supplies
from bisect_env.backends.inherit import describe

__all__ = ["describe", "supplies"]

supplies = Supplies.create
