"""Reads a probe without running it: what it imports, what it defines, and which files go with it.

Start at `load`, which describes a lone script from its `source` and its `data`. `gather` does the same for a
`command`, or for a script in a `project`. A `notebook` is first turned into a script.
"""
