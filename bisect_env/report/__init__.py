"""From a finding to what people read and keep.

- `folder` writes the results folder, through `privacy` and `replacing`. `trials.saved` and `saved_run` read it again.
- `summary` is the terminal's answer, `pinning` the constraints, and `pages` report.html.
- `bundle` is the evidence for a vendor, and `merging` the table of several machines.
- `phrases` words a finding for all of them.
"""
