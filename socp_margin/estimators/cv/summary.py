"""What a fitted MarginClassifierCV says of itself in a notebook."""

from typing import Any

import numpy as np

from socp_margin._util.numbers import number, percent
from socp_margin._util.text import as_html, count_of, some_of
from socp_margin._util.wrappers import first_step, last_step
from socp_margin.estimators.encoder import ColumnEncoder, feature_columns
from socp_margin.estimators.fitted import sign_of

_SCALES = {"standard": "standardised columns", "quantile": "normal scores", "none": "raw columns"}
# This ends in an underscore, so that a new fit forgets it. A saved model does not keep it.
_REFERRED = "_referred_"


def remember_referred(model: Any, share: float) -> None:
    """Note on a fitted model the share of rows that it referred out of fold."""
    setattr(model, _REFERRED, share)


def summary_html(model: Any) -> str:
    """A table of the rates, the choice and, for a linear model, the strongest features."""
    rows = [
        ["Positive class", str(model.pos_label_)],
        *_rates(model),
        *_zone(model),
        *_choice(model),
    ]
    if model.best_params_["kernel"] == "linear":
        rows += _weights(model)
    return as_html(rows, "MarginClassifierCV", header=False)


def _rates(model: Any) -> list[list[str]]:
    # A model from an older file has no cross-validated rates.
    rates = {
        "Misses": (getattr(model, "cv_fnr_", None), model.max_fnr),
        "False alarms": (getattr(model, "cv_fpr_", None), model.max_fpr),
    }
    rows = []
    for name, (measured, asked) in rates.items():
        parts = [] if measured is None else [f"{percent(measured)} out of fold"]
        if asked is not None:
            parts.append(f"asked for at most {percent(asked)}")
        if parts:
            rows.append([name, "; ".join(parts)])
    return rows


def _zone(model: Any) -> list[list[str]]:
    lower, upper = model.thresholds_
    if lower == upper:
        return [["Referred", "none: one threshold meets both rates"]] if model.refer else []
    zone = f"rows that estimator_ scores from {number(lower)} to {number(upper)}"
    share = getattr(model, _REFERRED, None)
    return [["Referred", zone if share is None else f"{percent(share)} out of fold: {zone}"]]


def _choice(model: Any) -> list[list[str]]:
    best, results = model.best_params_, model.cv_results_
    scores, chosen = results["mean_test_score"], results["params"].index(best)
    kind = "linear" if best["kernel"] == "linear" else f"{best['kernel']} kernel"
    tried = count_of(len(scores), "candidate")
    choice = f"{kind}, on {_SCALES[best['scale']]}, from {tried}"
    top = int(np.nanargmax(scores))
    gain = scores[top] - scores[chosen]
    if gain > 0 and best["kernel"] == "linear" != results["params"][top]["kernel"]:
        choice += f". A kernel led by {100 * gain:.2g} points, which is within noise"
    return [["Model", choice], ["Area under the ROC curve", f"{results['roc_auc'][chosen]:.3f}"]]


def _weights(model: Any) -> list[list[str]]:
    weights = sign_of(model) * last_step(model.estimator_).coef_[0]
    encoder = first_step(model.estimator_)
    if not isinstance(encoder, ColumnEncoder):
        return [["Columns used", f"{np.count_nonzero(weights):,} of {len(weights):,}"]]
    used = np.unique(np.compress(weights != 0, feature_columns(encoder)))
    rows = [["Columns used", f"{len(used):,} of {model.n_features_in_:,}"]]
    order = np.argsort(-np.abs(weights), kind="stable")
    names = encoder.get_feature_names_out()
    for title, sign in (("Raise the score", 1), ("Lower the score", -1)):
        if found := [names[k] for k in order if sign * weights[k] > 0]:
            rows.append([title, some_of(found)])
    return rows
