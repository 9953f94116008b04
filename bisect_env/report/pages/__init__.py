"""report.html, for one search or for merged ones. docs/report.md describes it."""
