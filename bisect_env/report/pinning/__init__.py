"""From a finding to the versions to ask for. docs/pins.md describes it."""
