"""What is stored of each kind of model. The names here are the format's, and never change."""

from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from socp_margin.data.inputs import is_number
from socp_margin.errors import InputError
from socp_margin.kernels.functions import NAMES, Kernel
from socp_margin.learn.certified import CertifiedClassifier, kernel_columns, restore_kernel_columns
from socp_margin.learn.classifier import MarginClassifier, kernel_of, obstacle_of, restore_kernel
from socp_margin.learn.parts import Layout, layout_of, remember_layout
from socp_margin.learn.thresholds import RateCertificate
from socp_margin.saving.fields import Fields, plain

# Each kind's class, and the parameters of it that are stored.
_KINDS: dict[str, tuple[Any, str]] = {
    "margin": (
        MarginClassifier,
        "max_fnr max_fpr kernel gamma degree coef0 n_landmarks bound shrinkage pos_label backend",
    ),
    "certified": (
        CertifiedClassifier,
        "max_fnr max_fpr confidence calibration_size pos_label random_state",
    ),
    "pipeline": (Pipeline, ""),
    "standard_scaler": (preprocessing.StandardScaler, "with_mean with_std"),
    "robust_scaler": (
        preprocessing.RobustScaler,
        "with_centering with_scaling quantile_range unit_variance",
    ),
    "min_max_scaler": (preprocessing.MinMaxScaler, "feature_range clip"),
    "max_abs_scaler": (preprocessing.MaxAbsScaler, "clip"),
}
# Each scaler's vectors, and the parameters of which one makes that vector necessary.
_VECTORS = {
    "standard_scaler": {"mean": "with_mean", "scale": "with_std", "var": "with_std"},
    "robust_scaler": {"center": "with_centering", "scale": "with_scaling"},
    "min_max_scaler": dict.fromkeys(["min", "scale", "data_min", "data_max", "data_range"], ""),
    "max_abs_scaler": dict.fromkeys(["scale", "max_abs"], ""),
}
_CLASSIFIERS = ("margin", "certified", "pipeline")
_FIGURES = ("max_fnr", "max_fpr", "worst_case_fnr", "worst_case_fpr", "distance")
_BOUNDS = ("confidence", "fnr_bound", "fpr_bound")
_COUNTS = ("n_positive", "n_negative", "false_negatives", "false_positives")


def encode(model: Any, kinds: tuple[str, ...] = _CLASSIFIERS) -> dict[str, Any]:
    """A fitted model, of one of these kinds, as JSON values."""
    kind = next((kind for kind in kinds if type(model) is _KINDS[kind][0]), None)
    if kind is None:
        raise InputError(
            f"Cannot save a {type(model).__name__} here. A saved model is a MarginClassifier or a "
            "CertifiedClassifier of one, perhaps behind StandardScaler, RobustScaler, MinMaxScaler "
            "or MaxAbsScaler in a pipeline."
        )
    content: dict[str, Any] = {"kind": kind}
    if kind == "pipeline":
        *scalers, last = model.steps
        steps = [
            (*step, tuple(_VECTORS)) for step in scalers if step[1] not in (None, "passthrough")
        ]
        content["steps"] = [
            {"name": name} | encode(step, allowed)
            for name, step, allowed in [*steps, (*last, _CLASSIFIERS)]
        ]
    else:
        if obstacle := obstacle_of(model):
            raise InputError(f"There is no classifier to save yet. {obstacle}")
        if not any(hasattr(model, name) for name in ("intercept_", "threshold_", "scale_")):
            raise InputError(f"This {type(model).__name__} is not fitted. Call fit before save.")
        # Older releases of scikit-learn lack some of the scalers' switches, which are then off.
        parameters = {name: plain(getattr(model, name, False)) for name in _KINDS[kind][1].split()}
        if not is_number(parameters.get("random_state", 0)):
            parameters["random_state"] = None
        fitted = {"margin": _of_margin, "certified": _of_certified}.get(kind, _of_scaler)
        content["parameters"] = parameters
        content |= {key: plain(value) for key, value in fitted(model, kind).items()}
    if layout := layout_of(model):
        content["table"] = {"width": layout.width, "features": layout.features}
    return content


def decode(fields: Fields, kinds: tuple[str, ...] = _CLASSIFIERS) -> Any:
    """The model that ``encode`` described."""
    kind = fields.choice("kind", kinds)
    if kind == "pipeline":
        model = _pipeline(fields)
    else:
        model, stored = _KINDS[kind][0](), fields.child("parameters")
        for name in _KINDS[kind][1].split():
            value = stored[name]
            if name.endswith("_range"):
                stored.sequence(name, "float64", 2)
                value = tuple(value)
            elif not isinstance(value, str | bool | None):
                stored.number(name)
            setattr(model, name, value)
        {"margin": _fill_margin, "certified": _fill_certified}.get(kind, _fill_scaler)(
            model, fields
        )
    if "table" in fields:
        table = fields.child("table")
        width = table.count("width")
        places = table.sequence("features", "int64", model.n_features_in_)
        table.require("features", ((places >= 1) & (places <= width)).all(), "within the width")
        remember_layout(model, Layout(width, places.tolist()))
    return model


def _pipeline(fields: Fields) -> Any:
    *scalers, last = stored = fields.children("steps")
    steps = [*(decode(step, tuple(_VECTORS)) for step in scalers), decode(last)]
    fields.require("steps", len({step.n_features_in_ for step in steps}) == 1, "of one width")
    fields.require("steps", all(isinstance(step["name"], str) for step in stored), "named")
    return Pipeline(list(zip((step["name"] for step in stored), steps, strict=True)))


def _of_inputs(model: Any) -> dict[str, Any]:
    names = getattr(model, "feature_names_in_", None)
    return {
        "n_features": model.n_features_in_,
        "feature_names": None if names is None else list(names),
    }


def _fill_inputs(model: Any, fields: Fields) -> int:
    model.n_features_in_ = n = fields.count("n_features")
    if fields["feature_names"] is not None:
        model.feature_names_in_ = fields.sequence("feature_names", "str", n).astype(object)
    return n


def _fill_classes(model: Any, fields: Fields) -> None:
    model.classes_ = fields.labels("classes", 2)
    model.pos_label_ = fields.choice("pos_label", model.classes_.tolist())


def _of_scaler(scaler: Any, kind: str) -> dict[str, Any]:
    seen = getattr(scaler, "n_samples_seen_", None)
    return {
        **_of_inputs(scaler),
        "n_samples_seen": None if seen is None else np.asarray(seen, dtype=float).tolist(),
        **{name: getattr(scaler, f"{name}_") for name in _VECTORS[kind]},
    }


def _fill_scaler(scaler: Any, fields: Fields) -> None:
    n = _fill_inputs(scaler, fields)
    for name, switch in _VECTORS[fields["kind"]].items():
        needed = not switch or getattr(scaler, switch) or name in fields
        setattr(scaler, f"{name}_", fields.array(name, n) if needed else None)
    fields.require("scale", scaler.scale_ is None or (scaler.scale_ > 0).all(), "positive")
    if "n_samples_seen" in fields:
        shape = [n] if isinstance(fields["n_samples_seen"], list) else []
        scaler.n_samples_seen_ = fields.sequence("n_samples_seen", "float64", *shape)[()]


def _of_margin(model: Any, _: str) -> dict[str, Any]:
    if callable(model.kernel):
        raise InputError(
            "A kernel that is a function cannot be saved, because loading never runs code. Use a "
            "named kernel, or 'precomputed'."
        )
    linear = hasattr(model, "coef_")
    as_fitted = (
        (model.kernel == "linear") if linear else (_stated_kernel(model) == kernel_of(model))
    )
    if not as_fitted:
        raise InputError("The kernel's settings have changed since fit. Fit again before save.")
    names = ["classes", "pos_label", *_FIGURES, "shrinkage", "intercept"]
    names += ["coef"] if linear else ["gamma", "dual_coef", "support", "support_vectors"]
    return _of_inputs(model) | {name: getattr(model, f"{name}_") for name in names}


def _stated_kernel(model: Any) -> Kernel:
    return Kernel.resolve(model.kernel, model.gamma_, model.degree, model.coef0, None, None)


def _fill_margin(model: Any, fields: Fields) -> None:
    n = _fill_inputs(model, fields)
    _fill_classes(model, fields)
    for name in _FIGURES:
        setattr(model, f"{name}_", fields.number(name))
    model.shrinkage_ = tuple(fields.sequence("shrinkage", "float64", 2).tolist())
    model.intercept_ = fields.array("intercept", 1)
    if fields.child("parameters").choice("kernel", [*NAMES, "polynomial"]) == "linear":
        model.coef_ = fields.array("coef", 1, n)
        return
    model.gamma_, model.dual_coef_ = fields.number("gamma"), fields.array("dual_coef", 1, None)
    try:
        restore_kernel(model, _stated_kernel(model))
    except InputError as error:
        fields.require("parameters", False, f"usable ({error})")
    k, precomputed = model.dual_coef_.size, model.kernel == "precomputed"
    model.support_ = _indices(fields, "support", k, n if precomputed else np.inf)
    model.support_vectors_ = fields.matrix("support_vectors", k, 0 if precomputed else n)


def _of_certified(model: Any, _: str) -> dict[str, Any]:
    inner, given = model.estimator_, "default" if model.estimator is None else "unfitted"
    if isinstance(inner, FrozenEstimator):
        inner, given = inner.estimator, "frozen"
    elif inner is model.estimator:
        given = "fitted"
    return {
        "classes": model.classes_,
        "pos_label": model.pos_label_,
        "threshold": model.threshold_,
        "certificate": asdict(model.certificate_),
        "kernel_columns": kernel_columns(model),
        "estimator_given": given,
        "estimator": encode(inner),
    }


def _fill_certified(model: Any, fields: Fields) -> None:
    _fill_classes(model, fields)
    model.threshold_ = fields.number("threshold")
    inner = decode(fields.child("estimator"))
    fields.require("classes", np.array_equal(inner.classes_, model.classes_), "the estimator's")
    given = fields.choice("estimator_given", ["default", "unfitted", "fitted", "frozen"])
    model.estimator_ = FrozenEstimator(inner) if given == "frozen" else inner
    if given != "default":
        model.estimator = clone(inner) if given == "unfitted" else model.estimator_
    if "kernel_columns" in fields:
        restore_kernel_columns(
            model, _indices(fields, "kernel_columns", inner.n_features_in_, np.inf)
        )
    stored = fields.child("certificate")
    figures: dict[str, Any] = {name: stored.number(name) for name in _BOUNDS}
    figures |= {name: int(stored.number(name)) for name in _COUNTS}
    model.certificate_ = RateCertificate(**figures)


def _indices(fields: Fields, key: str, size: int, end: float) -> Any:
    indices = fields.child(key).sequence("values", "int64", size)
    fields.require(key, ((indices >= 0) & (indices < end)).all(), "within range")
    return indices
