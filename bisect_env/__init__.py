"""Find the version that changed a computation."""
