"""From the user's question to a finding. Start at `investigation`, which takes these steps in order.

1. Set up. `question` merges the settings, with `probe_input` reading the script, notebook, command or project.
   `session` opens the cache, indexes, backend and store; `device` picks the GPU and `fetching` does `--fetch`.
2. Search. `axis_search` is the loop over one axis. It gets samples from `sampler`, within the `budget`, and has them
   judged into `evidence`. It is helped by `prefetch`, `progress`, `probe_errors`, `baseline` and `random_streams`.
   `seeds` then checks its answer with other seeds.
3. Explain. `faults` says what goes wrong at an edge. `culprits` (with `swaps`) finds the packages to blame, and
   `switches` the cures. Both ask an `experiment` whether the fault is still there.
4. Prove. `proving` runs what the pin admits, and narrows it until it holds.
5. Write up. `boundaries`, `verdicts` (with `distances`), `notes` and `inconclusive` give the parts of result.json.
   `reproductions`, `metadata` and `vendor_reports` give what pins and bundles need.
"""
