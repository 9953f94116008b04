"""One schema for flags, a matrix file, the probe's header and the bundled matrix.yaml."""
