"""Solve a margin problem on a backend, and check the answer."""
