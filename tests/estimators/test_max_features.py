"""MarginClassifier(max_features=...), against trying every choice of columns."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

import socp_margin as sm
from socp_margin.estimators import max_features, routes
from socp_margin.estimators.columns import feature_columns_of
from socp_margin.estimators.encoder import ColumnEncoder


def rows(n=7, m=300, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(m) % 2
    mixing = np.eye(n) + 0.4 * rng.normal(size=(n, n))
    return rng.normal(size=(m, n)) @ mixing + y[:, None] * rng.uniform(-2, 2, n), y


def table(m=400):
    """The label shows in a category, and in a number together with its gaps."""
    rng = np.random.default_rng(1)
    y = np.arange(m) % 2
    frame = pd.DataFrame(rng.normal(size=(m, 4)) + y[:, None] * [1.5, 0.6, 0.3, 0], None, [*"abcd"])
    frame.loc[rng.random(m) < 0.05 + 0.4 * y, "a"] = np.nan
    frame["job"] = np.array([*"pqrs"])[rng.integers(2, size=m) + 2 * (y ^ (rng.random(m) < 0.15))]
    frame["town"] = rng.choice([*"xyz"], m)
    return frame, y


def widest(X, y, k, rates, select=lambda X, columns: X[:, columns], **settings):
    """The widest margin among the plain fits to every k columns, and those columns."""
    margins = {}
    for columns in combinations(range(X.shape[1]), k):
        problem = sm.MarginProblem.from_data(select(X, list(columns)), y, *rates, **settings)
        if (solution := sm.solve(problem)).status == "optimal":
            margins[columns] = solution.distance
    return max(margins.values()), list(max(margins, key=margins.get))


@pytest.mark.parametrize(("seed", "settings"), [(0, {}), (1, {"mean_radius": 0.1})])
@pytest.mark.parametrize("units", [1, np.logspace(-2, 3, 7)])
def test_it_finds_the_best_columns_at_open_rates(seed, settings, units):
    X, y = rows(seed=seed)
    model = sm.MarginClassifier(max_features=3, **settings).fit(X * units, y)
    distance, columns = widest(X * units, y, 3, (model.max_fnr_, model.max_fpr_), **settings)
    assert model.distance_ == pytest.approx(distance, 1e-6)
    assert np.flatnonzero(model.coef_[0]).tolist() == columns


def test_an_open_rate_on_one_column_has_a_closed_form():
    X, y = rows()
    sick, well = X[y == 1], X[y == 0]
    apart = np.abs(sick.mean(axis=0) - well.mean(axis=0))
    kappa = (apart / (sick.std(axis=0) + well.std(axis=0))).max()
    model = sm.MarginClassifier(max_features=1).fit(X, y)
    assert model.max_fnr_ == model.max_fpr_ == pytest.approx(1 / (1 + (0.9 * kappa) ** 2))
    kappa = ((apart - sick.std(axis=0)) / well.std(axis=0)).max()
    model = sm.MarginClassifier(max_fnr=0.5, max_features=1).fit(X, y)
    assert (model.max_fnr_, model.max_fpr_) == pytest.approx((0.5, 1 / (1 + (0.9 * kappa) ** 2)))


def test_a_rate_is_met_by_columns_that_forward_selection_misses():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 5)) + y[:, None]
    X[:, 3] = 30 * rng.normal(size=400)
    X[:, 4] = X[:, 3] + y + 0.1 * rng.normal(size=400)
    model = sm.MarginClassifier(max_fnr=0.05, max_features=2).fit(X, y)
    assert np.flatnonzero(model.coef_[0]).tolist() == [3, 4]
    assert model.max_fpr_ == pytest.approx(0.2)
    with pytest.raises(sm.InfeasibleError, match=r"on 1 column meets max_fnr=0.05.*max_features"):
        sm.MarginClassifier(max_fnr=0.05, max_features=1).fit(X, y)
    with pytest.raises(sm.InfeasibleError, match="Nor do all the columns") as refused:
        sm.MarginClassifier(max_fnr=0.05, max_features=1).fit(X[:, :3], y)
    (advised,) = refused.value.phrase.alternatives
    sm.MarginClassifier(advised.max_fnr, advised.max_fpr, max_features=1).fit(X[:, :3], y)


def test_constant_columns_sparse_rows_and_chunks_change_nothing():
    X, y = rows()
    expected = sm.MarginClassifier(max_features=2).fit(X, y).coef_[0]
    padded = np.column_stack([X, np.ones(len(X))])
    chunked = sm.MarginClassifier(max_features=2).partial_fit(padded[:99], y[:99])
    whole = sm.MarginClassifier(max_features=2).fit(sparse.csr_array(padded), y)
    for model in (whole, chunked.partial_fit(padded[99:], y[99:])):
        np.testing.assert_allclose(model.coef_[0], [*expected, 0], rtol=1e-5)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_behind_the_encoder_it_counts_the_tables_columns(output):
    frame, y = table()
    encoder = ColumnEncoder().set_output(transform=output)
    model = make_pipeline(encoder, sm.MarginClassifier(0.6, 0.6, max_features=2)).fit(frame, y)
    distance, columns = widest(
        frame, y, 2, (0.6, 0.6), lambda X, some: ColumnEncoder().fit_transform(X.iloc[:, some])
    )
    used = encoder.get_feature_names_out()[model[-1].coef_[0] != 0]
    assert list(frame.columns[columns]) == ["a", "job"]
    assert sorted(used) == ["a", "a is missing", *(f"job = {level}" for level in "pqrs")]
    assert model[-1].distance_ == pytest.approx(distance, 1e-6)


def test_encoded_rows_know_their_columns_until_the_features_change():
    features = ColumnEncoder().fit_transform(table()[0])
    columns = [0, 1, 2, 3, 0, 4, 4, 4, 4, 5, 5, 5]
    copies = features.copy(), pickle.loads(pickle.dumps(features))
    for same in (features[:9], features[[3, 1], ...], features[features[:, 1] > 0, :], *copies):
        assert feature_columns_of(same) == columns
    for other in (features[:, ::-1], features[..., :3], features.T, features @ np.eye(12)):
        assert feature_columns_of(other) is None
    assert type(features.sum()) is np.float64


def test_a_spent_budget_warns_with_a_true_gap_and_repeats_its_model(monkeypatch):
    X, y = rows(n=30, seed=3)
    best = sm.MarginClassifier(max_features=5).fit(X, y)
    monkeypatch.setattr(routes, "MAX_NODES", 2)
    with pytest.warns(sm.MarginWarning, match="best 5 columns stopped after 2 nodes") as caught:
        first, second = (sm.MarginClassifier(max_features=5).fit(X, y) for _ in range(2))
    gap = float(str(caught[0].message).partition("at most ")[2].partition("%")[0]) / 100
    assert first.distance_ >= (1 - gap) * best.distance_
    assert first.worst_case_fnr_ <= first.max_fnr_
    np.testing.assert_array_equal(first.coef_, second.coef_)


def test_open_rates_pass_over_columns_that_their_signs_forbid():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = rng.normal(size=(300, 4)) + y[:, None] * [-3, 2, -2.5, 1]
    model = sm.MarginClassifier(signs=[1, 1, 1, 1], max_features=1).fit(X, y)
    alone = sm.MarginClassifier().fit(X[:, [1]], y)
    assert np.flatnonzero(model.coef_[0]).tolist() == [1]
    assert model.max_fnr_ == pytest.approx(alone.max_fnr_, 1e-2)


def test_a_general_solver_has_a_budget_too(monkeypatch):
    X, y = rows(n=6, seed=3)
    monkeypatch.setattr(max_features, "MAX_SOLVER_NODES", 1)
    with pytest.warns(sm.MarginWarning, match="stopped after.*solver's own bound"):
        model = sm.MarginClassifier(signs=[1] + [0] * 5, max_features=3, backend="scip").fit(X, y)
    scores = model.decision_function(X[y == 1])
    assert np.count_nonzero(model.coef_) <= 3
    assert model.coef_[0, 0] >= 0
    assert 1 / (1 + scores.mean() ** 2 / scores.var()) <= model.max_fnr_


def test_each_subgroup_keeps_its_rate():
    X, y = rows(n=4)
    site = np.arange(len(y)) // 150
    model = sm.MarginClassifier(max_features=2).fit(X, y, subgroups=site)
    distance, columns = widest(X, y, 2, (model.max_fnr_, model.max_fpr_), subgroups=site)
    assert model.distance_ == pytest.approx(distance, 1e-4)
    assert np.flatnonzero(model.coef_[0]).tolist() == columns


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"kernel": "rbf", "max_features": 2}, "with a kernel"), ({"max_features": 0.5}, "whole")],
)
def test_refusals(settings, words):
    with pytest.raises(sm.InputError, match=f"max_features.*{words}"):
        sm.MarginClassifier(**settings).fit(*rows(m=40))
