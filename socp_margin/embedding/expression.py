"""A fitted linear classifier as an expression over the user's variables."""

from typing import Any

from socp_margin._util.types import Array
from socp_margin.embedding.linear_form import linear_form
from socp_margin.embedding.pyomo import entries_of, register_pyomo_solver
from socp_margin.errors import InputError
from socp_margin.margin.solution import Solution


def decision_expression(fitted: Any, x: Any) -> Any:
    """What ``fitted.decision_function`` gives for x, as a CVXPY or Pyomo expression.

    Parameters
    ----------
    fitted
        A ``Solution`` or a two-class linear estimator. It may be in a search, and behind scalers
        and imputers in any nesting of ``Pipeline`` and ``ColumnTransformer``.
    x
        A CVXPY vector (or a matrix, for several cases), an indexed Pyomo component, or a sequence
        of variables and numbers. A Pyomo component indexed by the feature names is matched by name.
    """
    w, b = linear_form(fitted)
    if _language_of(x) == "cvxpy":
        return _cvxpy_product(w, x) - b
    entries = entries_of(x, "x", len(w), _feature_names(fitted))
    if any(_language_of(entry) == "pyomo" for entry in entries):
        register_pyomo_solver()
    return sum(weight * entry for weight, entry in zip(w.tolist(), entries, strict=True)) - b


def _cvxpy_product(w: Array, x: Any) -> Any:
    """wᵀx, where a scalar will do for the vector of a single feature."""
    if x.shape == () and len(w) == 1:
        return w[0] * x
    if x.shape[-1:] != w.shape:
        raise InputError(f"x has shape {x.shape}, but the classifier has {len(w)} features.")
    return x @ w


def _feature_names(fitted: Any) -> list[str] | None:
    if isinstance(fitted, Solution):
        names = fitted.problem.classes.columns
    else:
        names = getattr(fitted, "feature_names_in_", None)
    return None if names is None else list(names)


def _language_of(value: object) -> str | None:
    """The modelling language that a value comes from, found without importing either."""
    packages = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next((name for name in ("cvxpy", "pyomo") if name in packages), None)
