"""Refuse the parts of a model that a conic solver cannot take, in either of Pyomo's libraries."""

from typing import Any

import pyomo.environ as pyo
from pyomo.contrib.solver.common.util import IncompatibleModelError
from pyomo.core.base.block import BlockData
from pyomo.core.expr import identify_mutable_parameters, identify_variables
from pyomo.core.kernel import conic
from pyomo.core.kernel.base import ICategorizedObject
from pyomo.core.kernel.block import IBlock
from pyomo.core.kernel.constraint import IConstraint
from pyomo.core.kernel.sos import ISOS

from socp_margin.errors import InputError

# Any other kind of active component constrains the model in a way that a cone cannot express.
_UNDERSTOOD = (pyo.Block, pyo.Constraint, pyo.Objective, pyo.Suffix)


class RefusedModelError(InputError, IncompatibleModelError):  # type: ignore[misc]
    """The model has a part that a conic solver cannot solve."""


def refuse_other_components(model: Any) -> None:
    """Raise unless all that is active is a block, constraint, objective or suffix."""
    if isinstance(model, IBlock):
        _refuse_in_kernel(model)
        return
    if not isinstance(model, BlockData) or not model.is_constructed():
        raise RefusedModelError(
            "Expected a ConcreteModel, an instance of an AbstractModel, or a pyomo.kernel block."
        )
    for block in model.block_data_objects(active=True):
        _refuse_in_block(block)


def refuse_missing_values(kind: str, component: Any) -> None:
    """Raise if the component, or a variable's bound, needs a number that has not been given."""
    parts = (component.lower, component.upper) if kind == "Variable" else (component.expr,)
    for part in parts:
        fixed = [variable for variable in identify_variables(part) if variable.fixed]
        for number in (*identify_mutable_parameters(part), *fixed):
            if number(exception=False) is None:
                raise RefusedModelError(
                    f"{kind} '{component.name}' uses '{number.name}', which has no value. Give it "
                    "one before solving."
                ) from None


def _refuse_in_block(block: Any) -> None:
    for name, value in vars(block).items():
        if isinstance(value, ICategorizedObject):
            raise RefusedModelError(
                f"'{name}' comes from pyomo.kernel, which a ConcreteModel ignores. Write it "
                "with pyomo.environ components, or make the whole model a kernel block."
            )
    for component in block.component_objects(active=True, descend_into=False):
        # What cannot be deactivated, such as a set or a parameter, constrains nothing.
        if component.ctype in _UNDERSTOOD or not hasattr(component, "deactivate"):
            continue
        for part in component.values():
            if part.active:
                raise _cannot_take(part, component.ctype.__name__)


def _refuse_in_kernel(model: Any) -> None:
    if ordered_sets := list(model.components(ctype=ISOS, active=True)):
        raise _cannot_take(ordered_sets[0], "special ordered set")
    for part in model.components(ctype=IConstraint, active=True):
        is_cone = hasattr(part, "check_convexity_conditions")
        if is_cone and not isinstance(part, conic.quadratic | conic.rotated_quadratic):
            raise RefusedModelError(
                f"'{part.name}' is a {type(part).__name__} cone, and only quadratic and "
                "rotated_quadratic are second-order cones. Use a solver such as mosek_direct."
            )


def _cannot_take(part: Any, kind: str) -> RefusedModelError:
    return RefusedModelError(
        f"'{part.name}' is a {kind}, which a conic solver cannot take. Deactivate or transform "
        "it, or use another solver."
    )
