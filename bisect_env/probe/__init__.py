"""Reads a probe without running it: what it imports, what it defines, and which files are its data."""
