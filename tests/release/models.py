"""Describe a loaded model by what its user can see."""

import json

import numpy as np
import pandas as pd

from tests.release.commands import record_of

FEATURES = ["a", "b", "c"]
FITTED = (
    *("classes_", "pos_label_", "n_features_in_", "feature_names_in_", "threshold_"),
    *("max_fnr_", "max_fpr_", "worst_case_fnr_", "worst_case_fpr_", "shrinkage_", "distance_"),
    *("coef_", "intercept_", "dual_coef_", "support_", "gamma_", "binding_", "best_params_"),
)
CERTIFICATE = (
    *("confidence", "n_positive", "n_negative", "false_negatives", "false_positives"),
    *("fnr_bound", "fpr_bound"),
)
BY_SUBGROUP = ("fnr_bounds", "fpr_bounds")
ESTIMATORS = ("MarginClassifier", "MarginClassifierCV", "CertifiedClassifier")


def precomputed(release, X):
    """A kernel between these rows and the first 40 patients."""
    trained = pd.read_csv(record_of(release) / "patients.csv")[FEATURES].to_numpy()[:40]
    return np.exp(-(((X[:, None] - trained) / [4, 40, 0.4]) ** 2).sum(axis=2))


def describe(release, model):
    """Its scores and classes for the new patients, and its fitted attributes."""
    X = pd.read_csv(record_of(release) / "new.csv")
    if hasattr(model, "feature_names_in_"):
        X = X[list(model.feature_names_in_)]
    elif model.n_features_in_ == len(FEATURES):
        X = X[FEATURES].to_numpy()
    else:
        X = precomputed(release, X[FEATURES].to_numpy())
    return {
        "scores": model.decision_function(X).tolist(),
        "classes": model.predict(X).tolist(),
        "attributes": json.loads(json.dumps(_attributes(model), default=lambda v: v.tolist())),
    }


def _attributes(model):
    if hasattr(model, "steps"):
        return {name: _attributes(step) for name, step in model.steps}
    found = {n: np.asarray(getattr(model, n)).tolist() for n in FITTED if hasattr(model, n)}
    if hasattr(model, "certificate_"):
        found["certificate_"] = {name: getattr(model.certificate_, name) for name in CERTIFICATE}
        found["certificate_"] |= {
            name: dict(getattr(model.certificate_, name, None) or {}) for name in BY_SUBGROUP
        }
    if hasattr(model, "estimator_"):
        found["estimator_"] = _attributes(model.estimator_)
    if type(model).__name__ in ESTIMATORS:
        parameters = model.get_params(deep=False)
        found["parameters"] = {k: v for k, v in parameters.items() if k != "estimator"}
    return found
