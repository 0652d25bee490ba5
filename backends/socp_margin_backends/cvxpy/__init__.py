"""Conic programs as CVXPY models, and the backend that solves them."""
