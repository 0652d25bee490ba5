"""Counts of errors, and what they show about a rate."""
