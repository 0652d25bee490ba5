"""What a check can establish."""

from enum import StrEnum


class Status(StrEnum):
    """The verdict of the check on a solution."""

    OPTIMAL = "optimal"
    """The rates are met, and the margin is verified to be the widest to within ``tol``."""
    INFEASIBLE = "infeasible"
    """No classifier meets the rates: the two ellipsoids share a point."""
    INACCURATE = "inaccurate"
    """The solver claimed an answer that the check could not confirm."""
    LIMIT = "limit"
    """The solver ran out of iterations or time, or stalled."""
    FAILED = "failed"
    """The solver broke down."""
    FEASIBLE = "feasible"
    """An embedding's result meets the rates. Nothing is claimed about its margin."""
