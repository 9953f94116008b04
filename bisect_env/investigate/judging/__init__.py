"""Says what the runs along one axis mean. Nothing here starts a run.

`evidence` holds them, judged by `bisect_env.compare`. From it come each version's status (`verdicts`, with
`distances`) and the symptom at a boundary (`faults`). `probe_errors`, `controls` and `outside` look for other causes
than a version: a broken probe, the passing of time, and a file that one run leaves for the next.
"""
