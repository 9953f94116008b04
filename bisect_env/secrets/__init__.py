"""Finds secrets: `scanner` in any text by their looks, and `known` in what the command and this machine hold.

This is the second line of defence, for messages, logs and the few things that a bundle holds. The first is
`report.bundle.disclosure`, which publishes only what is known to be fit.
"""
