"""The weights and the threshold of a fitted classifier, in the units of its first step's input."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from socp_margin._util.linalg import dense
from socp_margin._util.types import Array
from socp_margin._util.wrappers import (
    innermost,
    is_encoder,
    is_pipeline,
    is_thresholded,
    layers,
    score_sign,
)
from socp_margin.data.inputs import column_positions
from socp_margin.errors import InputError
from socp_margin.margin.solution import Solution

# Each refusal rules out both causes, since a search that is denied one may well choose the other.
_FIT_A_LINEAR_MODEL = (
    'Fit again with scales=("standard",) and kernels=("linear",) for a MarginClassifierCV, with '
    'kernel="linear" for any other, or on the command line with --scale standard --kernel linear.'
)


@dataclass(frozen=True)
class LinearForm:
    """A score over a table's columns: wᵀx − b for the numbers, plus a part for each category.

    ``levels`` has the part for each value of a category. ``gaps`` has the part that stands in for
    wⱼxⱼ when a number is missing, if the model fills it. Both are by the column's position.
    """

    w: Array
    b: float
    names: list[str] | None
    levels: dict[int, dict[str, float]] = field(default_factory=dict)
    gaps: dict[int, float] = field(default_factory=dict)

    def uses(self, column: int) -> bool:
        """Whether the score depends on this column."""
        return any([self.w[column], self.gaps.get(column), *self.levels.get(column, {}).values()])

    def label(self, column: int) -> str:
        """The column as a message names it."""
        return repr(self.names[column]) if self.names else f"position {column}"


def linear_form(fitted: Any) -> LinearForm:
    """The form that equals ``decision_function``."""
    classifier = innermost(fitted)
    w, b = _form_of_classifier(classifier)
    for layer in reversed(list(filter(is_thresholded, layers(fitted)))):
        sign = score_sign(layer.estimator_)
        w, b = sign * w, sign * b + layer.threshold_
    pipelines = [layer for layer in layers(fitted) if is_pipeline(layer)]
    steps = [step for pipeline in pipelines for step in _flattened(pipeline.steps[:-1])]
    if steps and is_encoder(steps[0][1]):
        return _before_encoder(*steps[0], *_before_steps(steps[1:], w, b))
    names = getattr(fitted, "feature_names_in_", None)
    if isinstance(classifier, Solution) and not steps:
        names = classifier.problem.classes.columns
    return LinearForm(*_before_steps(steps, w, b), None if names is None else list(names))


def _form_of_classifier(classifier: Any) -> tuple[Array, float]:
    if isinstance(classifier, Solution):
        has_kernel = classifier.problem.classes.features is not None
    else:
        has_kernel = hasattr(classifier, "dual_coef_") and not hasattr(classifier, "coef_")
    if has_kernel:
        raise InputError(f"A kernel classifier is not linear in x. {_FIT_A_LINEAR_MODEL}")
    if isinstance(classifier, Solution):
        return classifier.w, classifier.b
    coefficients = getattr(classifier, "coef_", None)
    if coefficients is None or np.atleast_2d(dense(coefficients)).shape[0] != 1:
        raise InputError(
            f"This {type(classifier).__name__} has no single weight vector. Pass a Solution, or a "
            "linear two-class estimator that has been fitted."
        )
    return dense(coefficients).ravel().astype(float), -float(np.ravel(classifier.intercept_)[0])


def _flattened(steps: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for name, step in steps:
        if is_pipeline(step):
            yield from _flattened(step.steps)
        elif step not in (None, "passthrough"):
            yield name, step


def _before_encoder(name: str, encoder: Any, w: Array, b: float) -> LinearForm:
    if encoder.quantiles_ is not None:
        raise InputError(
            f"The model maps numbers to normal scores, so its step {name!r} is not a linear "
            f"scaler. {_FIT_A_LINEAR_MODEL}"
        )
    origins, shift, unit = encoder.expansion()
    columns, w = encoder.columns_, w / unit
    names = list(getattr(encoder, "feature_names_in_", ())) or None
    form = LinearForm(np.zeros(len(columns)), b + float(w @ shift), names)
    for k, ((j, level), weight) in enumerate(zip(origins, w.tolist(), strict=True)):
        if columns[j].kind == "category":
            form.levels.setdefault(j, {})[level] = weight
        elif level is None:
            form.w[j] = weight
            # The numbers are the first features, so k is also a place among the imputer's fills.
            if encoder.imputer_ is not None:
                form.gaps[j] = weight * float(encoder.imputer_.statistics_[k])
        elif j in form.gaps:
            form.gaps[j] += weight
    return form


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
    if is_encoder(step):
        form = _before_encoder(name, step, w, b)
        if form.levels:
            raise InputError(
                f"The pipeline step {name!r} is not a linear scaler, as it expands categories. "
                "Make it the model's first step, on all the columns."
            )
        return form.w, form.b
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
