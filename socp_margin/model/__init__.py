"""From data to a conic program, and from a raw answer to a checked solution."""
