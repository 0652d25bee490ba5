"""Plumbing that knows nothing about classifiers or cone programs."""
