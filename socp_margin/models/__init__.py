"""The user's own CVXPY or Pyomo model: read as a program, solved, and given the answer."""
