import cvxpy as cp
import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

import socp_margin as sm
from socp_margin.estimators.encoder import ColumnEncoder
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


FRAME = pd.DataFrame(X * [1, 10, 100, 0.1] + 5, columns=list("abcd"))
GAPPY = FRAME.mask(np.arange(X.size).reshape(X.shape) % 17 == 16)


def behind(*parts, **settings):
    return make_pipeline(
        ColumnTransformer(list(parts), **settings), sm.MarginClassifier(0.45, 0.45)
    )


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (behind(("s", StandardScaler(), ["d", "b"]), remainder="passthrough"), FRAME),
        (behind(("s", MinMaxScaler(), slice("b", "d")), ("t", "drop", ["a"])), FRAME),
        (
            behind(("s", MinMaxScaler(), [True, False, True, True]), ("t", RobustScaler(), [-1])),
            FRAME,
        ),
        (
            behind(
                ("s", "passthrough", slice(0, 2)),
                ("t", RobustScaler(), []),
                remainder=MaxAbsScaler(),
                transformer_weights={"s": 3},
            ),
            FRAME,
        ),
        (
            behind(
                (
                    "s",
                    make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
                    make_column_selector(),
                )
            ),
            GAPPY,
        ),
        (
            make_pipeline(
                make_pipeline(MinMaxScaler()), make_pipeline(StandardScaler(), LogisticRegression())
            ),
            FRAME,
        ),
        (
            GridSearchCV(
                make_pipeline(StandardScaler(), LogisticRegression()),
                {"logisticregression__C": [0.1, 1]},
            ),
            FRAME,
        ),
        (
            sm.CertifiedClassifier(
                FrozenEstimator(LogisticRegression().fit(FRAME, y)), max_fnr=0.2
            ),
            FRAME,
        ),
        (make_pipeline(ColumnEncoder(), sm.MarginClassifier(0.45, 0.45)), GAPPY),
    ],
)
def test_composite_models_match_decision_function(model, rows):
    expected = model.fit(rows, y).decision_function(FRAME[:5])
    assert sm.decision_expression(model, cp.Constant(FRAME[:5].values)).value == pytest.approx(
        expected
    )


def test_a_certified_solution_keeps_its_sign_when_the_positive_label_sorts_first():
    solution = sm.solve(sm.MarginProblem.from_data(FRAME, y, 0.45, 0.45, pos_label=0))
    model = sm.CertifiedClassifier(solution, max_fnr=0.2, pos_label=0).fit(FRAME, y)
    expression = sm.decision_expression(model, cp.Constant(FRAME[:5].values))
    assert expression.value == pytest.approx(model.decision_function(FRAME[:5]))


def test_a_tuned_model_is_an_expression_if_it_chose_linear_steps():
    model = sm.MarginClassifierCV(max_fnr=0.2, kernels=["linear"], random_state=0).fit(FRAME, y)
    expected = model.decision_function(FRAME[:5])
    assert sm.decision_expression(model, cp.Constant(FRAME[:5].values)).value == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "step", [OneHotEncoder(), ColumnEncoder("quantile"), SimpleImputer(missing_values=0)]
)
def test_a_part_that_is_not_linear_is_named(step):
    model = behind(("odd", step, ["a"]), remainder="passthrough").fit(FRAME.round(), y)
    with pytest.raises(sm.InputError, match="'odd' is not a linear"):
        sm.decision_expression(model, cp.Variable(4))
