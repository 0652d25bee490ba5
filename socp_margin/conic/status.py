"""What a check can establish."""

from enum import StrEnum


class Status(StrEnum):
    """The verdict of the check on a solution."""

    OPTIMAL = "optimal"
    """The constraints are met, and the objective is verified to be the best to within ``tol``."""
    INFEASIBLE = "infeasible"
    """Nothing meets the constraints. For a margin problem, the two ellipsoids share a point."""
    INACCURATE = "inaccurate"
    """The solver claimed an answer that the check could not confirm."""
    LIMIT = "limit"
    """The solver ran out of iterations or time, or stalled."""
    FAILED = "failed"
    """The solver broke down."""
    FEASIBLE = "feasible"
    """The constraints are met, and nothing is claimed about the objective."""
    UNBOUNDED = "unbounded"
    """A program has a feasible point, and a ray from it along which the objective has no limit."""
    UNVERIFIED = "unverified"
    """An integer solver says "infeasible" or "unbounded", and nothing proves it."""
