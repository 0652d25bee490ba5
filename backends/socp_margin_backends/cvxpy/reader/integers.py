"""Take the integer attributes out of a model, so that it compiles as a continuous one."""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from socp_margin._util.types import Indices
from socp_margin.errors import InputError


def is_integer(variable: Any) -> bool:
    """Whether any entry is integer or boolean."""
    return bool(variable.attributes["integer"] or variable.attributes["boolean"])


def relaxed(variable: Any) -> Any:
    """A continuous variable with the same id, for which ``boolean_bounds`` must be added."""
    attributes = {**variable.attributes, "integer": False, "boolean": False}
    stand_in = cp.Variable(variable.shape, variable.name(), var_id=variable.id, **attributes)
    # CVXPY's rules of convexity use the sign of a boolean, which no attribute may give a bound.
    stand_in.is_nonneg = variable.is_nonneg
    return stand_in


def boolean_bounds(variable: Any) -> Any:
    """The constraint that holds the boolean entries between 0 and 1."""
    entries = cp.vec(variable, order="F")[_entries(variable, "boolean")]
    return cp.hstack([entries, 1 - entries]) >= 0


def integer_mask(variables: Mapping[str, Any], sizes: Mapping[str, int | None]) -> Any:
    """Which entries are whole numbers, for a program whose variables have these sizes."""
    masks = {name: np.zeros(size or 1, dtype=bool) for name, size in sizes.items()}
    for name, mask in masks.items():
        if name not in variables or not is_integer(variables[name]):
            continue
        variable = variables[name]
        entries = np.union1d(_entries(variable, "integer"), _entries(variable, "boolean"))
        if len(entries) == variable.size:
            mask[:] = True
        elif len(mask) == variable.size and variable.sparse_idx is None:
            mask[entries] = True
        else:
            raise InputError(
                f"The variable {name!r} is partly integer, and also symmetric, diagonal or sparse. "
                "Make all of it integer, or tie those entries to an integer variable."
            )
    return np.concatenate(list(masks.values()))


def _entries(variable: Any, attribute: str) -> Indices:
    """The places of the entries with this attribute, counted down the columns."""
    indices = getattr(variable, f"{attribute}_idx")
    if not len(indices):
        return np.empty(0, dtype=np.intp)
    try:
        return np.ravel(np.ravel_multi_index(indices, variable.shape or (1,), order="F"))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {attribute} indices of {variable.name()!r} do not fit its shape "
            f"{variable.shape}. Give a sequence of indices for each dimension, as np.nonzero does."
        ) from error
