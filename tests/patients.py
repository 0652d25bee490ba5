"""A small table, and the classifier for it from a model written by hand in CVXPY."""

from functools import cache

import cvxpy as cp
import numpy as np

from tests.support import kappa

_rng = np.random.default_rng(0)
SICK = np.arange(60) % 3 == 0
X = (_rng.normal(size=(60, 3)) * [1, 900, 4] + [0, 4000, 10] + SICK[:, None] * [4, 900, 0]).round(2)
HEADER = ["Größe", "income", "dose mg", "diagnosis"]
ROWS = [
    [*(f"{value:.2f}" for value in row), "sick" if sick else "not sick"]
    for row, sick in zip(X, SICK, strict=True)
]
QUESTION = "--label diagnosis --positive sick --max-fnr 30% --max-fpr 0.4"


def text(rows=ROWS, header=HEADER, delimiter=",", end="\n", cell=str):
    lines = [header] * bool(header) + [list(map(cell, row)) for row in rows]
    return "".join(delimiter.join(line) + end for line in lines)


def by_hand(X, positive, rates=(0.3, 0.4), scale=True):
    """t, and w and b in the units of X."""
    mean, deviation = X.mean(axis=0), X.std(axis=0) if scale else 1.0
    Z = (X - mean) / deviation
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    constraints = [
        sign * (rows.mean(axis=0) @ w - b) - 1
        >= kappa(rate) * cp.norm(np.linalg.qr(rows - rows.mean(axis=0))[1] @ w) / len(rows) ** 0.5
        for sign, rows, rate in zip((1, -1), (Z[positive], Z[~positive]), rates, strict=True)
    ]
    t = cp.Problem(cp.Minimize(cp.norm(w)), constraints).solve("SCS", eps=1e-10)
    return t, w.value / deviation, b.value + w.value @ (mean / deviation)


expected = cache(lambda: by_hand(X, SICK))


def assert_expected(result):
    t, w, b = expected()
    assert (result["status"], result["rows"], result["features"]) == ("optimal", 60, 3)
    np.testing.assert_allclose([result["t"], *result["w"], result["b"]], [t, *w, b], rtol=1e-6)
