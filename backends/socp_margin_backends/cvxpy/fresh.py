"""Keep a variable from holding a value from an earlier solve."""

from typing import Any

import cvxpy as cp


def clear_before_each_solve(variable: Any, constraint: Any) -> None:
    """Make the variable lose its value whenever a problem with this constraint starts to solve.

    When a solver raises, CVXPY leaves the old values in place, and it has no hook for the start of
    a solve. It does first read every parameter that the constraints declare. So the constraint
    declares one more, which is in no expression and clears the variable when read.
    """

    def forget() -> float:
        variable.value = None
        return 0.0

    parameters = [*constraint.parameters(), cp.CallbackParam(forget)]
    constraint.parameters = parameters.copy
