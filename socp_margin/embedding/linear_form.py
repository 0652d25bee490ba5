"""The weights and the threshold of a fitted classifier, in the units of its first step's input."""

from typing import Any

import numpy as np

from socp_margin._util.linalg import dense
from socp_margin._util.types import Array
from socp_margin._util.wrappers import is_pipeline, is_thresholded, layers
from socp_margin.data.inputs import column_positions
from socp_margin.errors import InputError
from socp_margin.margin.solution import Solution


def linear_form(fitted: Any) -> tuple[Array, float]:
    """w and b with decision_function(x) = wᵀx − b."""
    *wrappers, classifier = layers(fitted)
    w, b = _form_of_classifier(classifier)
    for wrapper in reversed(wrappers):
        if is_thresholded(wrapper):
            b += wrapper.threshold_
        elif is_pipeline(wrapper):
            w, b = _before_steps(wrapper.steps[:-1], w, b)
    return w, b


def _form_of_classifier(classifier: Any) -> tuple[Array, float]:
    if isinstance(classifier, Solution):
        if classifier.problem.classes.features is not None:
            raise InputError("A kernel classifier is not linear in x. Use the linear kernel.")
        return classifier.w, classifier.b
    coefficients = getattr(classifier, "coef_", None)
    if coefficients is None or np.atleast_2d(dense(coefficients)).shape[0] != 1:
        raise InputError(
            f"This {type(classifier).__name__} has no single weight vector. Pass a Solution, or a "
            "linear two-class estimator that has been fitted."
        )
    return dense(coefficients).ravel().astype(float), -float(np.ravel(classifier.intercept_)[0])


def _before_steps(steps: list[tuple[str, Any]], w: Array, b: float) -> tuple[Array, float]:
    for name, step in reversed(steps):
        w, b = _before_step(name, step, w, b)
    return w, b


def _before_step(name: str, step: Any, w: Array, b: float) -> tuple[Array, float]:
    """The form over a step's input, from the form over its output."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import FunctionTransformer

    is_identity = isinstance(step, FunctionTransformer) and step.func is None
    if is_identity or step is None or step == "passthrough":
        return w, b
    if hasattr(step, "steps"):
        return _before_steps(step.steps, w, b)
    if not hasattr(step, "n_features_in_"):
        raise InputError(f"The pipeline step {name!r} has not been fitted. Fit the pipeline first.")
    if isinstance(step, ColumnTransformer):
        return _before_column_transformer(step, w, b)
    if isinstance(step, SimpleImputer) and str(step.missing_values) in ("nan", "None", "<NA>"):
        return _before_imputer(step, w), b
    if hasattr(step, "as_affine") and (affine := step.as_affine()) is not None:
        # This is our own encoder. Like an imputer, it puts its indicators of missing values last.
        scale, centre = affine
        w = w[: step.n_features_in_] * scale
        return w, b + float(w @ centre)
    scale, shift = _scale_and_shift(name, step)
    return w * scale, b - float(np.sum(w * shift))


def _before_column_transformer(step: Any, w: Array, b: float) -> tuple[Array, float]:
    """A column that feeds several of the transformers gets the sum of their weights."""
    total = np.zeros(step.n_features_in_)
    names = getattr(step, "feature_names_in_", ())
    factors = step.transformer_weights or {}
    for name, transformer, columns in step.transformers_:
        weights = factors.get(name, 1) * w[step.output_indices_[name]]
        if weights.size:
            weights, b = _before_step(name, transformer, weights, b)
            np.add.at(total, column_positions(columns, names, len(total)), weights)
    return total, b


def _before_imputer(imputer: Any, w: Array) -> Array:
    """A variable is never missing, so the indicators that follow the kept columns are zero."""
    kept = np.flatnonzero([str(fill) != "nan" for fill in imputer.statistics_])
    weights = np.zeros(imputer.n_features_in_)
    weights[kept] = w[: len(kept)]
    return weights


def _scale_and_shift(name: str, step: Any) -> tuple[Any, Any]:
    """The scale and shift with step.transform(x) = scale·x + shift."""
    from sklearn import preprocessing

    if not getattr(step, "clip", False):
        if isinstance(step, preprocessing.MinMaxScaler):
            return step.scale_, step.min_
        if isinstance(step, preprocessing.MaxAbsScaler):
            return 1 / step.scale_, 0.0
        if isinstance(step, preprocessing.StandardScaler):
            return _standardising(step.mean_ if step.with_mean else None, step.scale_)
        if isinstance(step, preprocessing.RobustScaler):
            return _standardising(step.center_, step.scale_)
    raise InputError(
        f"The pipeline step {name!r} is not a linear scaler. Use StandardScaler, RobustScaler, or "
        "MinMaxScaler or MaxAbsScaler without clipping, on columns of numbers."
    )


def _standardising(centre: Array | None, spread: Array | None) -> tuple[Any, Any]:
    """The scale and shift of (x − centre)/spread, where either may be switched off."""
    scale = 1.0 if spread is None else 1 / spread
    shift = 0.0 if centre is None else -scale * centre
    return scale, shift
