"""Reads what the user asks for, and what matrix.yaml knows about frameworks.

Start at `schema`, which declares every setting once. Each source (the flags, a matrix file, the probe's `header`, a
stack) is checked against it with the parsers in `values`, and `layers` merges the sources into one `Settings`.

`catalog` loads the rest of matrix.yaml, whose entries `facts` describes; `stacks` picks the one for a probe.
`textfile`, `yamlfile` and `tomlfile` read files within limits, and name the line of a mistake.
"""
