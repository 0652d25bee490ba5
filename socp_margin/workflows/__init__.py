"""Fit, score and evaluate a table of any length."""
