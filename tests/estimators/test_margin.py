import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_circles
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import socp_margin as sm
from tests.support import CANCER_DISTANCES, blobs, kappa, relative

X, y = blobs()


@parametrize_with_checks([sm.MarginClassifier(), sm.MarginClassifier(kernel="rbf")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_linear_default_is_the_papers_estimator(cancer):
    model = sm.MarginClassifier(0.3, 0.3).fit(*cancer)
    assert 2 / np.linalg.norm(model.coef_) == pytest.approx(CANCER_DISTANCES[0.3, 0.3][0])
    assert model.distance_ == pytest.approx(CANCER_DISTANCES[0.3, 0.3][0])


@pytest.mark.parametrize("positive", ["cancer", "healthy"])
def test_pos_label_binds_max_fnr_and_leaves_the_sign_alone(positive):
    labels = np.where(y, "cancer", "healthy")
    model = sm.MarginClassifier(0.1, 0.6, pos_label=positive).fit(X, labels)
    assert model.decision_function(X[labels == "healthy"]).mean() > 0
    scores = model.decision_function(X[labels == positive])
    assert (abs(scores.mean()) - 1) / scores.std() == pytest.approx(3)
    assert model.score(X, labels) > 0.9


def test_guessing_the_positive_class_warns():
    with pytest.warns(UserWarning, match="Taking 'healthy' as the positive class"):
        sm.MarginClassifier(0.1, 0.6).fit(X, np.where(y, "cancer", "healthy"))


def test_open_rates_lie_a_step_inside_the_frontier(cancer, problem):
    frontier = sm.frontier(problem)
    both = sm.MarginClassifier().fit(*cancer)
    assert both.max_fnr_ == both.max_fpr_
    assert kappa(both.max_fnr_) == pytest.approx(0.9 * kappa(frontier.minimax_rate))
    one = sm.MarginClassifier(max_fpr=0.3).fit(*cancer)
    assert one.max_fpr_ == 0.3
    assert kappa(one.max_fnr_) == pytest.approx(0.9 * kappa(frontier.best_fnr(0.3)))
    assert sm.MarginClassifier().fit([[0], [1]], [0, 1]).max_fnr_ == pytest.approx(0.2)


@pytest.mark.parametrize("rates", [(0.1, 0.3), (0.001, None), (None, 0.001)])
def test_given_rates_are_never_relaxed(cancer, rates):
    model = sm.MarginClassifier().fit(*cancer).set_params(max_fnr=rates[0], max_fpr=rates[1])
    with pytest.raises(sm.InfeasibleError, match=r"smallest max_f[np]r is 0\.\d"):
        model.fit(*cancer)
    with pytest.raises(NotFittedError):
        model.predict(cancer[0])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_defaults_give_a_good_model(raw_cancer, kernel):
    model = make_pipeline(StandardScaler(), sm.MarginClassifier(kernel=kernel))
    assert cross_val_score(model, *raw_cancer).mean() > 0.95


def test_landmarks_take_over_on_many_rows():
    rows, labels = make_circles(4000, noise=0.1, factor=0.4, random_state=0)
    model = sm.MarginClassifier(kernel="rbf", gamma=50).fit(rows, labels)
    assert 500 < len(model.support_) <= 1000
    assert model.score(rows, labels) > 0.98


def test_meta_estimators_and_pickle():
    iris = load_iris(return_X_y=True)
    assert OneVsRestClassifier(sm.MarginClassifier(kernel="rbf")).fit(*iris).score(*iris) > 0.93
    search = GridSearchCV(sm.MarginClassifier(), {"max_fnr": [0.1, 0.9]}, scoring="recall").fit(
        X, y
    )
    assert search.best_params_ == {"max_fnr": 0.1}
    assert (
        pickle.loads(pickle.dumps(search)).decision_function(X) == search.decision_function(X)
    ).all()


def test_a_precomputed_kernel_in_cross_validation():
    rows, labels = blobs(shift=1.0)
    named = cross_val_score(sm.MarginClassifier(kernel="rbf", gamma=0.3), rows, labels)
    given = cross_val_score(
        sm.MarginClassifier(kernel="precomputed"), rbf_kernel(rows, gamma=0.3), labels
    )
    assert (named == given).all()


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_a_weight_is_a_repeat(kernel):
    weights = np.arange(len(y)) % 3
    weighted = sm.MarginClassifier(kernel=kernel).fit(X, y, weights)
    repeated = sm.MarginClassifier(kernel=kernel).fit(X.repeat(weights, 0), y.repeat(weights))
    assert relative(weighted.decision_function(X), repeated.decision_function(X)) < 1e-6


def test_gamma_scale_is_that_of_svc():
    assert sm.MarginClassifier(kernel="rbf").fit(X, y).gamma_ == pytest.approx(1 / (4 * X.var()))


def test_bad_input_is_an_input_error():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = sm.MarginClassifier().fit(frame, y)
    with pytest.raises(sm.InputError, match="feature names should match"):
        model.predict(frame[list("dcba")])
    frame.iloc[3, 1] = np.nan
    for call in (lambda: model.predict(frame), lambda: model.fit(frame, y)):
        with pytest.raises(sm.InputError, match="NaN at row 3, column 1"):
            call()
    for options in ({"shrinkage": 2}, {"max_fnr": 5}, {"gamma": -1}, {"n_landmarks": 0}):
        with pytest.raises(sm.InputError, match=next(iter(options))):
            sm.MarginClassifier(**options).fit(X, y)


@pytest.mark.usefixtures("faulty")
def test_an_unverified_margin_warns():
    with pytest.warns(ConvergenceWarning, match="tilted stopped"):
        sm.MarginClassifier(backend="tilted").fit(X, y)


def test_decision_expression():
    plain = sm.MarginClassifier(pos_label=0)
    scaled = make_pipeline(StandardScaler(), sm.MarginClassifier())
    for model in (plain, sm.CertifiedClassifier(scaled, max_fnr=0.3, random_state=0), scaled):
        expression = sm.decision_expression(model.fit(X, y), cp.Constant(X))
        assert expression.value == pytest.approx(model.decision_function(X))


@pytest.mark.parametrize("change", [{"kernel": "rbf"}, {"kernel": "linear"}, {"degree": 3}])
def test_settings_changed_after_fit_do_not_change_the_model(change, tmp_path):
    rows, labels = make_circles(100, noise=0.1, factor=0.4, random_state=0)
    model = sm.MarginClassifier(kernel="poly", degree=2, coef0=1).fit(rows, labels)
    scores = model.decision_function(rows)
    assert (model.set_params(**change).decision_function(rows) == scores).all()
    with pytest.raises(sm.InputError, match="changed since fit"):
        sm.save(model, tmp_path / "model.json")


def test_dates_are_refused_as_labels():
    with pytest.raises(sm.InputError, match="dates"):
        sm.MarginClassifier().fit([[0], [1]], np.array([0, 1], "datetime64[ns]"))


def test_gamma_scale_counts_weights_as_copies():
    rng = np.random.default_rng(0)
    y, copies = np.arange(40) % 2, rng.integers(1, 5, 40)
    rows = rng.standard_normal((40, 3)) + 3 * y[:, None]
    model = sm.MarginClassifier(kernel="rbf").fit(rows, y, copies)
    assert model.gamma_ == pytest.approx(1 / (3 * np.repeat(rows, copies, axis=0).var()))
