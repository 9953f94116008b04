"""Lock, run, repeat and remember."""
