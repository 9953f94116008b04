"""From a finding to the versions to ask for. docs/pins.md describes it.

Start at `advice.advise`. `remedies` finds the sets of `ranges` that avoid the bad versions, and `pins` adds what is
known of each release. `formats` prints the advice. For `pin --check`, `affected` judges what `installed` finds.
"""
