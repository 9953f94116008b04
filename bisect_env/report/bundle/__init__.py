"""The evidence bundle: from a results folder to what a vendor is sent. docs/evidence.md describes it."""
