"""Keep a variable from holding a value from an earlier solve."""

import inspect
from collections.abc import Iterable
from functools import partial
from typing import Any

import cvxpy as cp


def clear_before_each_solve(variable: Any, constraints: Iterable[Any]) -> None:
    """Make the variable lose its value when a problem with any of these constraints is solved.

    When a solver raises, CVXPY leaves the old values in place, and it has no hook for the start of
    a solve. It does first read every parameter that the constraints declare. So they declare one
    more, which is in no expression and clears the variable when a solve reads it.
    """
    # Partials, unlike closures and built-in methods, follow the model into a pickle or a copy.
    trigger = cp.CallbackParam(partial(_forget, variable))
    for constraint in constraints:
        constraint.parameters = partial(list, [*constraint.parameters(), trigger])


def _forget(variable: Any) -> float:
    reader = inspect.currentframe()
    for _ in range(2):  # past this function and the parameter's property
        reader = reader and reader.f_back
    if reader and isinstance(reader.f_locals.get("self"), cp.Problem):
        variable.value = None
    return 0.0
