"""Backends side by side: running them, the verdict on their answers, and its formats."""
