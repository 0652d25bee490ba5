import cvxpy as cp
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)

import socp_margin as sm
from tests.support import blobs

X, y = blobs()
FITTED = [
    sm.solve(sm.MarginProblem.from_data(X, y, 0.3, 0.3)),
    LogisticRegression().fit(X, y),
    *(
        make_pipeline(*scalers, LogisticRegression()).fit(X, y)
        for scalers in (
            [StandardScaler()],
            [StandardScaler(with_mean=False), "passthrough", MinMaxScaler()],
            [RobustScaler(), MaxAbsScaler(), StandardScaler(with_std=False)],
        )
    ),
]


@pytest.mark.parametrize("fitted", FITTED)
def test_matches_decision_function(fitted):
    expected = fitted.decision_function(X[:3])
    assert sm.decision_expression(fitted, cp.Constant(X[:3])).value == pytest.approx(expected)
    mixed = [cp.Variable(value=X[0, 0]), *X[0, 1:]]
    assert sm.decision_expression(fitted, mixed).value == pytest.approx(expected[0])
    model = pyo.ConcreteModel()
    model.x = pyo.Var(pyo.RangeSet(4), initialize=dict(enumerate(X[0], start=1)))
    assert pyo.value(sm.decision_expression(fitted, model.x)) == pytest.approx(expected[0])


def test_pyomo_variables_are_matched_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    fitted = sm.solve(sm.MarginProblem.from_data(frame, y, 0.3, 0.3))
    model = pyo.ConcreteModel()
    model.x = pyo.Var(list("dcab"), initialize=frame.iloc[0].to_dict())
    expression = sm.decision_expression(fitted, model.x)
    assert pyo.value(expression) == pytest.approx(fitted.decision_function(frame)[0])


@pytest.mark.parametrize(
    ("fitted", "size", "cause"),
    [
        (FITTED[0], 3, "4 features"),
        (LogisticRegression(), 4, "has been fitted"),
        (LogisticRegression().fit(X, np.arange(120) % 3), 4, "two-class"),
        (make_pipeline(Normalizer(), LogisticRegression()).fit(X, y), 4, "'normalizer'"),
    ],
)
def test_refusals(fitted, size, cause):
    with pytest.raises(sm.InputError, match=cause):
        sm.decision_expression(fitted, cp.Variable(size))
