"""Proves the pin by running what it admits. Start at `pins`.

`proof` takes the pin that the boundaries suggest, runs the `environments` that it admits, has them judged by the
`standard` of the good side, and narrows the pin until it holds.
"""
