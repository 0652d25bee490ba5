"""Clarabel's names for the settings that every route to it passes on."""

TOLERANCES = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
MAX_ITER = "max_iter"
TIME_LIMIT = "time_limit"
