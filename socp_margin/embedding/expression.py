"""A fitted linear classifier as an expression over the user's variables."""

from typing import Any

import numpy as np

from socp_margin._util.linalg import dense
from socp_margin._util.types import Array
from socp_margin.embedding.pyomo import entries_of, register_pyomo_solver
from socp_margin.errors import InputError
from socp_margin.margin.problem import classes_of
from socp_margin.margin.solution import Solution


def decision_expression(fitted: Any, x: Any) -> Any:
    """What ``fitted.decision_function`` gives for x, as a CVXPY or Pyomo expression.

    Parameters
    ----------
    fitted
        A ``Solution`` or a two-class linear estimator, alone or behind scalers in a pipeline.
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


def linear_form(fitted: Any) -> tuple[Array, float]:
    """w and b with decision_function(x) = wᵀx − b."""
    if isinstance(fitted, Solution):
        if classes_of(fitted.problem).features is not None:
            raise InputError("A kernel classifier is not linear in x. Use the linear kernel.")
        return fitted.w, fitted.b
    if hasattr(fitted, "certificate_"):
        w, b = linear_form(fitted.estimator_)
        return w, b + fitted.threshold_
    if hasattr(fitted, "steps"):
        *scalers, (_, classifier) = fitted.steps
        w, b = linear_form(classifier)
        for name, scaler in reversed(scalers):
            scale, shift = _as_affine(name, scaler)
            w, b = w * scale, b - float(np.sum(w * shift))
        return w, b
    coefficients = getattr(fitted, "coef_", None)
    if coefficients is None or np.atleast_2d(dense(coefficients)).shape[0] != 1:
        raise InputError(
            f"This {type(fitted).__name__} has no single weight vector. Pass a Solution, or a "
            "linear two-class estimator that has been fitted."
        )
    return dense(coefficients).ravel().astype(float), -float(np.ravel(fitted.intercept_)[0])


def _as_affine(name: str, step: Any) -> tuple[Any, Any]:
    """The scale and shift with step.transform(x) = scale·x + shift."""
    from sklearn import preprocessing

    if step is None or step == "passthrough":
        return 1.0, 0.0
    if not hasattr(step, "n_features_in_"):
        raise InputError(f"The pipeline step {name!r} has not been fitted. Fit the pipeline first.")
    if not getattr(step, "clip", False):
        if isinstance(step, preprocessing.MinMaxScaler):
            return step.scale_, step.min_
        if isinstance(step, preprocessing.MaxAbsScaler):
            return 1 / step.scale_, 0.0
        if isinstance(step, preprocessing.StandardScaler | preprocessing.RobustScaler):
            scale = 1.0 if step.scale_ is None else 1 / step.scale_
            centre = getattr(
                step, "center_", step.mean_ if getattr(step, "with_mean", False) else None
            )
            return scale, 0.0 if centre is None else -scale * centre
    raise InputError(
        f"The pipeline step {name!r} is not a linear scaler. Use StandardScaler, RobustScaler, or "
        "MinMaxScaler or MaxAbsScaler without clipping."
    )
