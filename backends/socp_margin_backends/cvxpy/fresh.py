"""Keep a variable from holding a value from an earlier solve.

When a solver raises, CVXPY leaves the old values in place, and it has no hook for the start of a
solve. But every solve either compiles the model, which copies each expression, or reuses a compiled
copy and reads the parameters in it. So the variable is cleared at both of those moments. The user's
own parameters stay as they are, and reading them clears nothing.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import cvxpy as cp


def clear_before_each_solve(variable: Any, constraints: Iterable[Any]) -> None:
    """Make the variable lose its value when a problem with any of these constraints is solved.

    Each constraint is ``weight * norm <= head``, as the emitter writes a cone.
    """
    for constraint in constraints:
        product = constraint.args[0]
        # Partials, unlike closures, follow the model into a pickle or a deep copy.
        product.copy = partial(_compiled_copy, variable, product)


def _compiled_copy(
    variable: Any, product: Any, args: Sequence[Any] | None = None, id_objects: Any = None
) -> Any:
    variable.value = None
    factors = [
        _clearing_stand_in(variable, factor) if isinstance(factor, cp.Parameter) else factor
        for factor in args or product.args
    ]
    return type(product).copy(product, factors, id_objects)


def _clearing_stand_in(variable: Any, weight: Any) -> Any:
    """A parameter with the weight's value and id, which clears the variable when it is read."""
    return cp.CallbackParam(partial(_clear_and_read, variable, weight), id=weight.id, nonneg=True)


def _clear_and_read(variable: Any, weight: Any) -> Any:
    variable.value = None
    return weight.value
