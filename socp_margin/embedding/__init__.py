"""Our constraints and classifiers inside other people's CVXPY and Pyomo models."""
