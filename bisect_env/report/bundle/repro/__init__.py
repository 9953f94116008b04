"""Generates repro.py: the probe, and a check that fails on the bad side alone. The script runs on Python 3.5.

Start at `writer.generate`. `choice` picks the `Check` for a symptom. Where two results are to be compared,
`comparisons` takes the observation that the search named, and tries ways to read it on the recorded runs, with `words`
and `tolerance`. `statements` shows an object that its printed text does not. `seeding` says how to seed, and
templates/ holds the rest of the script.
"""
