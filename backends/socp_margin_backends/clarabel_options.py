"""Clarabel's names for the settings that both the CVXPY and the Pyomo backend pass it."""

TOLERANCES = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
MAX_ITER = "max_iter"
TIME_LIMIT = "time_limit"
