"""From settings to axes of requests, and from a request to a lock."""
