import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import socp_margin as sm
from socp_margin.margin.bounds import BOUNDS
from tests.support import blobs, line_problem

X, y = blobs()


def spoiled(value):
    rows = X.astype(object if isinstance(value, str) else float)
    rows[7, 2] = value
    return rows


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"X": spoiled(np.nan)}, "NaN at row 7, column 2"),
        ({"X": spoiled(-np.inf)}, "infinity at row 7, column 2"),
        ({"X": spoiled("?")}, r"'\?' at row 7, column 2"),
        ({"X": np.ma.masked_greater(X, 4)}, "NaN at row"),
        ({"X": pd.DataFrame(spoiled(np.nan), columns=list("abcd"))}, "named 'c'"),
        ({"X": spoiled(np.nan), "sample_weight": np.arange(120) != 7}, "NaN at row 7"),
        ({"X": X * 1e200}, "overflow"),
        ({"X": X * 1j}, "complex"),
        ({"X": X[:, 0]}, "reshape"),
        ({"X": [[1, 2], [3]]}, "ragged"),
        ({"y": y[1:]}, "120 rows"),
        ({"y": np.ones(120)}, "only one class"),
        ({"y": np.arange(120) % 3}, "3 classes"),
        ({"y": np.where(y, 1, np.nan)}, r"missing \(nan\) at row 0"),
        ({"y": y + 1}, "pos_label"),
        ({"pos_label": "sick"}, "'sick' is not a label"),
        ({"max_fnr": 30}, "write 0.3"),
        ({"max_fpr": 0}, "max_fpr must lie strictly between"),
        ({"max_fpr": np.nan}, "max_fpr must lie strictly between"),
        ({"max_fnr": "5%"}, "must be a number"),
        ({"max_fnr": 0.6, "bound": "gaussian"}, "≤ 0.5"),
        ({"bound": "normal"}, "chebyshev, unimodal, gaussian"),
        ({"sample_weight": -np.ones(120)}, "negative"),
        ({"sample_weight": y}, "Class 0 has no weight"),
        ({"sample_weight": [1, 2]}, "2 entries"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(sm.InputError, match=cause):
        sm.MarginProblem.from_data(**{"X": X, "y": y, "max_fnr": 0.3, "max_fpr": 0.3, **change})


def test_classes_need_the_same_features():
    with pytest.raises(sm.InputError, match=r"has 1 features.*has 2"):
        sm.MarginProblem(sm.Moments([0], [[1]]), sm.Moments([0, 0], np.eye(2)), 0.3, 0.3)


@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [
        (y, None),
        (2.0 * y - 1, None),
        (y == 1, None),
        (1 - y, 0),
        (np.where(y, "cancer", "healthy"), "cancer"),
        (pd.Series(np.where(y, "cancer", "healthy"), dtype="category"), "cancer"),
    ],
)
def test_max_fnr_binds_the_positive_rows(labels, pos_label):
    solution = sm.solve(sm.MarginProblem.from_data(X, labels, 0.1, 0.6, pos_label=pos_label))
    scores = solution.decision_function(X[y == 1])
    assert (scores.mean() - 1) / scores.std() == pytest.approx(3)
    assert (solution.predict(X) == np.asarray(labels)).mean() > 0.9


@pytest.mark.parametrize(
    ("bound", "rate", "kappa"),
    [
        ("chebyshev", 0.2, 2.0),
        ("unimodal", 4 / 45, 2.0),
        ("unimodal", 1 / 3, 1.0),
        ("gaussian", norm.sf(2), 2.0),
        ("gaussian", 0.5, 0.0),
    ],
)
def test_bounds(bound, rate, kappa):
    positive, point = sm.Moments([3], [[1]]), sm.Moments([0], [[0]])
    solution = sm.solve(sm.MarginProblem(positive, point, rate, 0.1, bound=bound))
    assert solution.distance == pytest.approx(3 - kappa)
    assert BOUNDS[bound].rate(kappa) == pytest.approx(rate)
    assert solution.worst_case_fpr == 0


def test_with_rates_leaves_the_original():
    problem = line_problem()
    assert sm.solve(problem.with_rates(0.8, 0.8)).distance == pytest.approx(2)
    assert (problem.max_fnr, problem.max_fpr) == (0.5, 0.5)


def test_frames_are_matched_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    solution = sm.solve(sm.MarginProblem.from_data(frame, y, 0.3, 0.3))
    expected = X @ solution.w - solution.b
    np.testing.assert_allclose(solution.decision_function(frame[list("dcba")]), expected)
    with pytest.raises(sm.InputError, match=r"lacks the columns \['d'\]"):
        solution.decision_function(frame[list("abc")])
    with pytest.raises(sm.InputError, match="3 columns"):
        solution.decision_function(X[:, :3])
