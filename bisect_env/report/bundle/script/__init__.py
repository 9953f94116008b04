"""repro.py: what it checks, and its source."""
