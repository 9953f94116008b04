"""From a finding, and the environments that ran, to the versions to ask for. It does no I/O.

Start at `proposals.propose`, which reads the boundaries along `timelines`: `remedies` finds the sets of `ranges` that
avoid the bad versions, and `pins` writes one such set with what is known of each release. A `candidate` holds a set
against the environments that were `tried`, and narrows it. `series` picks the releases that are worth a run.

`investigate.proving` makes the runs. `report.pinning` uses this layer only for a result that has no stored pin.
"""
