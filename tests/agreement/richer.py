"""Problems with subgroups and side conditions, written out by hand in CVXPY from their rows."""

import cvxpy as cp
import numpy as np

from tests.support import kappa


def hospitals(seed=0, rows=240, features=5, shift=4.0):
    """Rows, labels and sites. The sick of the west stand nearest to the healthy."""
    rng = np.random.default_rng(seed)
    y, site = np.arange(rows) % 2, np.array(["north", "south", "west"])[np.arange(rows) // 2 % 3]
    effects = shift * np.linspace(1, -0.4, features)
    X = rng.standard_normal((rows, features)) @ (
        np.eye(features) + 0.2 * rng.standard_normal((features, features))
    )
    X += np.outer(y * np.where(site == "west", 0.8, 1.0), effects)
    return X + 0.6 * np.outer(site == "south", rng.standard_normal(features)), y, site


def by_hand(
    X, y, max_fnr, max_fpr, subgroups=None, l1_ratio=0.0, signs=None, mean_radius=0.0, more=None
):
    """The objective, w and b, or an infinite objective. `more` gives constraints on w and b."""
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    parts = np.zeros(len(y)) if subgroups is None else np.asarray(subgroups)
    constraints = [] if more is None else list(more(w, b))
    for label, sign, rate in ((1, 1, max_fnr), (0, -1, max_fpr)):
        for name in np.unique(parts[y == label]):
            rows = X[(y == label) & (parts == name)]
            spread = cp.norm(np.linalg.qr(rows - rows.mean(0))[1] @ w) / np.sqrt(len(rows))
            reach = kappa(rate[name] if isinstance(rate, dict) else rate) + mean_radius
            constraints.append(sign * (rows.mean(0) @ w - b) >= 1 + reach * spread)
    if signs is not None:
        constraints.append(cp.multiply(np.array(signs), w) >= 0)
    objective = (1 - l1_ratio) * cp.norm(w) + l1_ratio * cp.norm1(w)
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-9)
    return (
        cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL", **tight),
        w.value,
        b.value,
    )
