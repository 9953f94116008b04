"""The former name of `bad_if`."""

from bisect_env.compare.bad_if import check as hold

__all__ = ["hold"]
