"""The evidence bundle that `report` writes for a vendor. docs/evidence.md describes it.

Start at `assemble.write`. For each fault that `fault` loads from a results folder (and `validation` checks):

- `disclosure` says what of the user's may go out;
- `contents` writes the two environments, their logs and arrays, and the script that `repro` generates;
- `verify` runs that script, if asked, in environments that `rebuild` makes;
- `issue` fills in the vendor's form, with text from `description` and `instructions`, escaped by `markdown`.
"""
