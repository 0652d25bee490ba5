"""What a check can establish."""

from enum import StrEnum


class Status(StrEnum):
    """What the library verified of an answer, outside the solver.

    Each member equals its name in lower case, so ``solution.status == "optimal"`` works.

    Attributes
    ----------
    OPTIMAL
        The constraints hold, and no point is better by more than ``tol``.
    INFEASIBLE
        Nothing meets the constraints. For a margin problem, no classifier meets both rates.
    INACCURATE
        The solver claimed an answer that the check could not confirm.
    LIMIT
        The solver ran out of iterations or time, or stalled.
    FAILED
        The solver broke down.
    FEASIBLE
        The constraints hold, and nothing is verified about the objective.
    UNBOUNDED
        The objective improves without end along a ray from a feasible point.
    UNVERIFIED
        An integer solver says "infeasible" or "unbounded", and nothing proves it.
    """

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    INACCURATE = "inaccurate"
    LIMIT = "limit"
    FAILED = "failed"
    FEASIBLE = "feasible"
    UNBOUNDED = "unbounded"
    UNVERIFIED = "unverified"


WITH_A_FEASIBLE_POINT = (Status.OPTIMAL, Status.FEASIBLE, Status.UNBOUNDED)
