"""Makes the runs that the stages ask for.

`session` opens the cache, the indexes, the backend and the store, and `fetching` does `--fetch`. The stages get only a
`sampler`, which gives the samples of an environment within the `budget` and tells the `watcher` what is going on. It
attaches another machine's outputs (`baseline`), and finds out what follows from random draws (`random_streams`).
"""
