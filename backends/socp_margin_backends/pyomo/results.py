"""Tell whether a model's variables hold a result for the model as it stands."""

from typing import Any
from weakref import WeakKeyDictionary

import pyomo.environ as pyo
from pyomo.core.base.block import BlockData
from pyomo.core.staleflag import StaleFlagManager
from pyomo.repn import generate_standard_repn

# A solver's result meets its constraints more closely than this: relative to the size of their
# terms, plus an absolute part for terms that are near zero.
_RELATIVE_TOLERANCE = 1e-4
_ABSOLUTE_TOLERANCE = 2e-6

# For each embedded block, a variable that is cleared before every solve. It then has a value only
# if that solve loaded one, which tells a current result from a stale one.
sentinels: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def mark_as_unsolved(model: Any) -> None:
    """Mark the variables' values as stale, and clear the sentinel of each embedding."""
    StaleFlagManager.mark_all_as_stale()
    if isinstance(model, BlockData):
        for block in model.block_data_objects():
            if block in sentinels:
                sentinels[block].set_value(None)


def first_broken(model: Any) -> Any:
    """The first active constraint, or variable in one, that the current values do not satisfy."""
    used: dict[int, Any] = {}
    for constraint in model.component_data_objects(pyo.Constraint, active=True):
        body = generate_standard_repn(constraint.body, quadratic=False)
        if _breaks_constraint(constraint, body):
            return constraint
        for variable in (*body.linear_vars, *body.nonlinear_vars):
            used[id(variable)] = variable
    return next((variable for variable in used.values() if _breaks_domain(variable)), None)


def _breaks_constraint(constraint: Any, body: Any) -> bool:
    values = [variable.value for variable in body.linear_vars]
    if None in values:
        return True
    terms = [c * value for c, value in zip(body.linear_coefs, values, strict=True)]
    size = sum(map(abs, terms))
    if body.nonlinear_expr is not None:
        nonlinear = pyo.value(body.nonlinear_expr, exception=False)
        if nonlinear is None:
            return False  # No solver gives a value to a variable whose terms cancel.
        terms.append(nonlinear)
        size += max(1.0, *(abs(variable.value) for variable in body.nonlinear_vars)) ** 2
    return _outside_bounds(constraint, sum(terms, body.constant), size)


def _breaks_domain(variable: Any) -> bool:
    value = variable.value
    if value is None:
        return False
    if variable.is_integer() and abs(value - round(value)) > _RELATIVE_TOLERANCE:
        return True
    return _outside_bounds(variable, value, size=abs(value))


def _outside_bounds(component: Any, value: float, size: float) -> bool:
    slack = _RELATIVE_TOLERANCE * size + _ABSOLUTE_TOLERANCE
    too_low = component.lb is not None and value < component.lb - slack
    too_high = component.ub is not None and value > component.ub + slack
    return too_low or too_high
