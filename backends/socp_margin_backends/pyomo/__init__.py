"""Everything that speaks Pyomo.

``emitter`` turns a conic program into a Pyomo model, and ``reader`` does the reverse. ``backend``
solves a program with any of Pyomo's solvers, and ``plugin`` is a solver for Pyomo.
"""
