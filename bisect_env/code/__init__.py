"""Compares two releases of a package as code. Pure: it is given traces, which hold the sources, and does no I/O.

`traces` reads what a run recorded, and `divergence` finds where two runs part. `definitions` indexes a module,
`suspects` lists and ranks those that changed, and `edits` takes one back, statement by statement. `smaller`
cuts a script down.
"""
