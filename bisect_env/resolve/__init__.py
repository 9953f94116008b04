"""Decides what each environment holds. Nothing here installs or runs anything.

Start at `plan`, which turns an `--axis` into cells, each with a `Request`; then read `resolver`, which turns a request
into a `Lock`. Both ask `builds` which build of a framework suits the device. `freeze` reads freeze and lock files.

The modules beside this one are their shared tools. `solver` is the only one that calls uv.
"""
