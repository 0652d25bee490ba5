"""Conic programs as Pyomo models, the backend that solves them, and a solver for Pyomo."""
