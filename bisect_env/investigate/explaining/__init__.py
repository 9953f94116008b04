"""Goes below the release: to the first call that differs, and to the functions whose taking back cures.

Start at `explain`. `tracing` records the two sides, and `guilt` runs the bad one with code taken back. `history`
bisects commits and nightly builds, and `shrinking` cuts the script.
"""


class NoAnswer(Exception):
    """A step has established nothing. Its text tells the user why, in a sentence."""


NOT_REPRODUCED = "Run again, the two sides did not show the fault, so no code is named."
