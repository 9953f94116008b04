"""Keeps what is private out of a results folder, and so out of a bundle."""
