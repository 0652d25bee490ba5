"""Tell whether a model's variables hold a result for the model as it stands."""

from typing import Any

import pyomo.environ as pyo
from pyomo.repn import generate_standard_repn

# A solver's result meets its constraints more closely than this.
_RELATIVE, _ABSOLUTE = 1e-4, 2e-6


def first_broken(model: Any) -> Any:
    """The first active constraint, or variable in one, that the current values do not satisfy."""
    used: dict[int, Any] = {}
    for constraint in model.component_data_objects(pyo.Constraint, active=True):
        repn = generate_standard_repn(constraint.body, quadratic=False)
        variables = (*repn.linear_vars, *repn.nonlinear_vars)
        if any(variable.value is None for variable in repn.linear_vars):
            return constraint
        used.update({id(variable): variable for variable in variables})
        terms = [c * v.value for c, v in zip(repn.linear_coefs, repn.linear_vars, strict=True)]
        size = sum(map(abs, terms))
        if repn.nonlinear_expr is not None:
            if (curved := pyo.value(repn.nonlinear_expr, exception=False)) is None:
                continue  # a variable whose terms cancel is never given a value
            terms.append(curved)
            size += max(1.0, *(abs(variable.value) for variable in repn.nonlinear_vars)) ** 2
        if _outside(constraint, sum(terms, repn.constant), size):
            return constraint
    for variable in used.values():
        if (value := variable.value) is not None:
            fractional = variable.is_integer() and abs(value - round(value)) > _RELATIVE
            if fractional or _outside(variable, value, abs(value)):
                return variable
    return None


def _outside(limited: Any, value: float, size: float) -> bool:
    slack = _RELATIVE * size + _ABSOLUTE
    lower, upper = limited.lb, limited.ub
    return (lower is not None and value < lower - slack) or (
        upper is not None and value > upper + slack
    )
