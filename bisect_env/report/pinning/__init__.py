"""Prints a finding's pin, and holds an environment to it. docs/pins.md describes both.

Start at `advice.advise`, which adds the reasons and cautions to the stored pin. `formats` prints the advice. For
`pin --check`, `affected` judges what `installed` finds.
"""
