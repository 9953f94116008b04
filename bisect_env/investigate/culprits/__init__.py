"""Finds the packages that are to blame at a boundary.

`blame` takes differences back from the bad side, in environments that `swaps` mixes from the known `releases`.
"""
