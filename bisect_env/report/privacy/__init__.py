"""Keeps what is private out of a results folder, and so out of a bundle.

`scrubbing.Scrubber` takes secrets, paths and names out of text, `user_files` applies it to the probe and to what that
wrote, and `said` to the records of what it printed.
"""
