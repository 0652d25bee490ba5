"""What many tests share: the backends that must be present, their tolerances, and known answers."""

import importlib.util
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

import socp_margin as sm

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).parent / "fixtures"

# Relative error allowed on t and on w.
TOLERANCES = {
    "native": (1e-8, 1e-6),
    "spheres": (1e-6, 1e-3),
    "clarabel": (1e-6, 1e-3),
    "ecos": (1e-6, 1e-3),
    "scs": (1e-6, 1e-3),
    "pyomo": (1e-6, 1e-3),
}
# ECOS is no default dependency past Python 3.12. CI requires it everywhere.
if sys.version_info >= (3, 13) and "CI" not in os.environ and not importlib.util.find_spec("ecos"):
    del TOLERANCES["ecos"]

BACKENDS = list(TOLERANCES)
# These take any covariance. `spheres` needs solid ellipsoids, and may stall on thin ones.
ROBUST = [name for name in BACKENDS if name != "spheres"]

# Breast cancer, malignant positive: rates → the distance when standardised, and when raw.
CANCER_DISTANCES = {
    (0.9, 0.3): (3.17082273598, 462.663736974),
    (0.5, 0.3): (1.45168676915, 21.6711273988),
    (0.3, 0.3): (0.408485190580, 0.121289522815),
    (0.25, 0.25): (0.0906822935093, 0.008462338993),
}


def relative(value, expected):
    return np.linalg.norm(np.subtract(value, expected)) / np.linalg.norm(expected)


def kappa(rate):
    return np.sqrt((1 - rate) / rate)


def blobs(seed=0, rows=60, features=4, shift=3.0):
    """Two correlated normal classes whose means differ by `shift` in every feature."""
    rng = np.random.default_rng(seed)
    y = np.arange(2 * rows) % 2
    mixing = np.eye(features) + 0.2 * rng.standard_normal((features, features))
    return rng.standard_normal((2 * rows, features)) @ mixing + shift * y[:, None], y


def assert_optimal(solution, w, backend="native"):
    t_tol, w_tol = TOLERANCES[backend]
    assert solution.status == "optimal", solution.message
    assert solution.t == pytest.approx(np.linalg.norm(w), rel=t_tol, abs=0)
    assert relative(solution.w, w) <= w_tol
    assert_meets_constraints(solution)


def assert_meets_constraints(solution):
    """Both constraints hold to rounding, by arithmetic that shares nothing with the library."""
    problem, w, b = solution.problem, solution.w, solution.b
    sides = (problem.positive, problem.negative)
    size = 1 + sum(np.abs(w) @ np.abs(side.mean) for side in sides)
    for sign, side, rate in zip((1, -1), sides, (problem.max_fnr, problem.max_fpr), strict=True):
        spread = kappa(rate) * np.linalg.norm(side.factor.T @ w)
        assert sign * (w @ side.mean - b) - 1 - spread >= -1e-13 * (size + spread)


def assert_in_both_ellipsoids(point, problem):
    for side, rate in ((problem.positive, problem.max_fnr), (problem.negative, problem.max_fpr)):
        ball = np.linalg.lstsq(kappa(rate) * side.factor, point - side.mean, rcond=None)[0]
        np.testing.assert_allclose(side.mean + kappa(rate) * side.factor @ ball, point, atol=1e-9)
        assert np.linalg.norm(ball) <= 1 + 1e-9


def line_problem(max_fnr=0.5, max_fpr=0.5, **options):
    """One feature, means 3 and 0, unit variances. At the default rates w = 2 and b = 3."""
    return sm.MarginProblem(
        sm.Moments([3], [[1]]), sm.Moments([0], [[1]]), max_fnr, max_fpr, **options
    )


def sentences(rows, words, length=25, seed=0):
    """Sparse rows of unit length like TF-IDF's, and labels. Each class favours some words."""
    rng = np.random.default_rng(seed)
    y, common = np.arange(rows) % 2, 1 / (np.arange(words) + 20.0)
    leaning, used = (
        np.exp(0.25 * rng.standard_normal(words)),
        np.empty((rows, length), dtype=np.int32),
    )
    for side, odds in enumerate((common / leaning, common * leaning)):
        used[y == side] = rng.choice(words, ((y == side).sum(), length), p=odds / odds.sum())
    owners = np.repeat(np.arange(rows, dtype=np.int32), length)
    counts = sparse.csr_array((np.ones(used.size), (owners, used.ravel())), shape=(rows, words))
    return sparse.csr_array(normalize(counts)), y
