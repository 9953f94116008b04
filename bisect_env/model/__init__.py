"""Frozen dataclasses that the layers pass to each other. Most are stored as JSON, so their field names are a format.

- `axis`: an `Axis` has a `Cell` for each value. `environment`: a cell's `Request` resolves to a `Lock`.
- `probe`: the user's script or command, and its files.
- `run`: a `Setup` is a lock with variables. Each `Mode` (device and variant) gives a `Run`, and one run of every mode
  is a `Sample`. A `Trial` is a setup with all its samples.
- `finding`: the answer, which is result.json. `record`: the answer with its evidence, which is the results folder.
- `pinning`: the part of the answer that says which versions to ask for.
- `codec`: to and from JSON, and cache keys.
"""
