"""A fitted linear classifier as an expression over the user's variables."""

from typing import Any

from socp_margin.embedding.linear_form import linear_form
from socp_margin.embedding.pyomo import entries_of, register_pyomo_solver
from socp_margin.errors import InputError
from socp_margin.margin.problem import classes_of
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
    if _library(x) == "cvxpy":
        if x.shape[-1:] != w.shape and not (x.shape == () and len(w) == 1):
            raise InputError(f"x has shape {x.shape}, but the classifier has {len(w)} features.")
        return (x @ w if x.shape else w[0] * x) - b
    solved = isinstance(fitted, Solution)
    names = (
        classes_of(fitted.problem).columns if solved else getattr(fitted, "feature_names_in_", None)
    )
    entries = entries_of(x, "x", len(w), None if names is None else list(names))
    if "pyomo" in map(_library, entries):
        register_pyomo_solver()
    return sum(weight * entry for weight, entry in zip(w.tolist(), entries, strict=True)) - b


def _library(value: object) -> str | None:
    roots = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next((name for name in ("cvxpy", "pyomo") if name in roots), None)
