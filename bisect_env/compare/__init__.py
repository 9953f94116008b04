"""Decides what runs mean: which symptoms each has, and which gave the same result.

Start at `judge`, which turns samples (one run of each device and variant) into the types of `reading`. It uses:

- for one sample: `samples`, with `endings`, `proof`, `bad_if` and `twins` (with `leg_text`);
- across versions: `masks` (what to ignore), `jumps` (in what is ignored), `floors`, `costs`,
  `suite` (pytest) and `groups`;
- for two runs: `results`, which compares arrays with `numbers` and text with `printed`.

Nothing here does I/O: the bytes of a blob come through a `Read` callback.
"""
