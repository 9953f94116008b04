"""Makes locks and runs, each only once: whatever the store holds is taken from there.

Start at `runner.Runner`. `modes` lists the processes of one sample, `jobs` describes each to the backend, and `turns`
limits how many run at once. `records` turns the files of a finished process into a `Run`; `output_files` (with `tables`
and `output_writer`) adds those of `--output` to its arrays. `locks.Locks` caches what the resolver finds.
`saved` reads runs back from a results folder.
"""
