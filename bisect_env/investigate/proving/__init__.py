"""Proves the pin by running what it admits. docs/pins.md describes it.

`survey` runs the release series near each boundary, before any culprit is looked for. Then `proof` takes the pin that
the boundaries suggest, runs the `environments` that it admits, has them judged by the `standard` of the good side, and
narrows the pin until it holds.
"""
