"""Runs on a Ray cluster. The search, its locks and its store stay on this machine, the driver.

`backend` gives each run to one of the `pool` of workers, which stand on the `nodes` that `choice` found alike. `link`
talks to `relay`, the one process that imports Ray. On a node, `worker` wraps an ordinary backend, and `cargo` carries
files both ways.
"""
