"""Decides what runs mean: which symptoms each has, and which gave the same result.

Start at `judge`, which turns samples (one run of each device and variant) into the types of `reading`. It uses:

- the evidence `table`, with a row for each run. `text` and `slots` read what was printed into `columns`, and `deltas`
  (with `cells`, `arrays`, `numbers` and `rounding`) says how two rows differ;
- `noise`, which learns from repeats and control runs which differences do not count, helped by `looks` and `versions`;
- for one sample: `samples`, with `endings`, `proof` and `bad_if`, and `counterparts` (with `mode_text`);
- across versions: `non_finite`, `floors`, `costs`, `suite` (pytest), `groups` and `doubts`.

Nothing here does I/O: the bytes of a blob come through a `Read` callback.
"""
