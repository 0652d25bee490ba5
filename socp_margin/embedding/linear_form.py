"""The weights and the threshold of a fitted classifier, in the units of its first step's input."""

from typing import Any

import numpy as np

from socp_margin._util.linalg import dense
from socp_margin._util.types import Array
from socp_margin.data.inputs import column_positions
from socp_margin.errors import InputError
from socp_margin.margin.problem import classes_of
from socp_margin.margin.solution import Solution

Form = tuple[Array, float]


def linear_form(fitted: Any) -> Form:
    """w and b with decision_function(x) = wᵀx − b."""
    if isinstance(fitted, Solution):
        if classes_of(fitted.problem).features is not None:
            raise InputError("A kernel classifier is not linear in x. Use the linear kernel.")
        return fitted.w, fitted.b

    from sklearn.frozen import FrozenEstimator

    if isinstance(fitted, FrozenEstimator):
        return linear_form(fitted.estimator)
    if hasattr(fitted, "best_estimator_"):
        return linear_form(fitted.best_estimator_)
    if hasattr(fitted, "threshold_") and hasattr(fitted, "estimator_"):
        w, b = linear_form(fitted.estimator_)
        return w, b + fitted.threshold_
    if hasattr(fitted, "steps"):
        return _through_steps(fitted.steps[:-1], *linear_form(fitted.steps[-1][1]))
    coefficients = getattr(fitted, "coef_", None)
    if coefficients is None or np.atleast_2d(dense(coefficients)).shape[0] != 1:
        raise InputError(
            f"This {type(fitted).__name__} has no single weight vector. Pass a Solution, or a "
            "linear two-class estimator that has been fitted."
        )
    return dense(coefficients).ravel().astype(float), -float(np.ravel(fitted.intercept_)[0])


def _through_steps(steps: list[tuple[str, Any]], w: Array, b: float) -> Form:
    for name, step in reversed(steps):
        w, b = _through(name, step, w, b)
    return w, b


def _through(name: str, step: Any, w: Array, b: float) -> Form:
    """The form over a step's input, from the form over its output."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import FunctionTransformer

    identity = isinstance(step, FunctionTransformer) and step.func is None
    if identity or step is None or step == "passthrough":
        return w, b
    if hasattr(step, "steps"):
        return _through_steps(step.steps, w, b)
    if not hasattr(step, "n_features_in_"):
        raise InputError(f"The pipeline step {name!r} has not been fitted. Fit the pipeline first.")
    inputs = np.zeros(step.n_features_in_)
    if isinstance(step, ColumnTransformer):
        names = getattr(step, "feature_names_in_", ())
        for part, inner, columns in step.transformers_:
            if (own := w[step.output_indices_[part]]).size:
                own, b = _through(
                    part, inner, (step.transformer_weights or {}).get(part, 1) * own, b
                )
                np.add.at(inputs, column_positions(columns, names, len(inputs)), own)
        return inputs, b
    if isinstance(step, SimpleImputer) and str(step.missing_values) in ("nan", "None", "<NA>"):
        # A variable has no gaps, so the indicators that follow the kept columns are zero.
        kept = np.flatnonzero([str(fill) != "nan" for fill in step.statistics_])
        inputs[kept] = w[: len(kept)]
        return inputs, b
    if (affine := getattr(step, "as_affine", None)) and (found := affine()):
        w = w[: len(inputs)] * found[0]  # our own encoder, whose indicators of gaps come last too
        return w, b + float(w @ found[1])
    scale, shift = _as_affine(name, step)
    return w * scale, b - float(np.sum(w * shift))


def _as_affine(name: str, step: Any) -> tuple[Any, Any]:
    """The scale and shift with step.transform(x) = scale·x + shift."""
    from sklearn import preprocessing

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
        "MinMaxScaler or MaxAbsScaler without clipping, on columns of numbers."
    )
