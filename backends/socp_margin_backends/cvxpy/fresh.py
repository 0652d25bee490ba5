"""Keep a variable from holding a value from an earlier solve."""

from functools import partial
from typing import Any

import cvxpy as cp


def clear_before_each_solve(variable: Any, constraint: Any) -> None:
    """Make the variable lose its value whenever a problem with this constraint starts to solve.

    When a solver raises, CVXPY leaves the old values in place, and it has no hook for the start of
    a solve. It does first read every parameter that the constraints declare. So the constraint
    declares one more, which is in no expression and clears the variable when read.
    """
    # Partials, unlike closures and built-in methods, follow the model into a pickle or a copy.
    parameters = [*constraint.parameters(), cp.CallbackParam(partial(_forget, variable))]
    constraint.parameters = partial(list, parameters)


def _forget(variable: Any) -> float:
    variable.value = None
    return 0.0
