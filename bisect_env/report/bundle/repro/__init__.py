"""Generates repro.py: the probe, and a check that fails on the bad side alone. The script runs on Python 3.5.

Start at `writer.generate`. `choice` picks the `Check` for a symptom; where two results are to be compared it asks
`comparisons`, which tries candidates on the recorded runs with `words` and `tolerance`. `seeding` says how to seed,
`source` prepares the probe's own code, and templates/ holds the rest of the script.
"""
