"""Where packages and Pythons come from: indexes, uv and conda-forge."""
