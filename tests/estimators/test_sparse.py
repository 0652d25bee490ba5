"""Long and wide sparse rows, which are solved by products alone, beside the dense answer."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.covariance import oas
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import socp_margin as sm
from benchmarks.measure import peak_bytes
from socp_margin.moments.sparse_rows import SparseCovariance
from tests.support import kappa, relative, sentences

X, y = sentences(900, 600)
DENSE = X.toarray()


@pytest.fixture
def no_matrices(monkeypatch):
    """A function after which forming a dense factor is an error."""

    def forbid():
        monkeypatch.setattr(SparseCovariance, "root", property(lambda _: pytest.fail("dense")))
        monkeypatch.setattr(
            "socp_margin.margin.solve.distance._MOST_ENTRIES_TO_REDO", 0
        )  # as if the rows were many

    return forbid


def widened(*columns):
    return sparse.hstack([X, np.column_stack(columns)], format="csr")


NOISE = np.random.default_rng(1).random(900)
VARIANTS = {
    "plain": X,
    "single precision": X.astype(np.float32),
    "counts": (X > 0).astype(np.int8) / np.int8(4),
    "a constant and a time stamp": widened(np.full(900, 0.1), 1.7e9 + np.round(NOISE, 2) / 8),
    "by columns": sparse.csc_matrix(X),
}


@pytest.mark.parametrize("shrinkage", [None, 0.3, 1, "auto"])
@pytest.mark.parametrize("kind", VARIANTS)
def test_equals_the_dense_answer(kind, shrinkage, no_matrices):
    rows, settings = VARIANTS[kind], {"shrinkage": shrinkage, "mean_radius": 0.05}
    weights = None if kind != "plain" else np.round(3 * NOISE)
    dense = sm.MarginProblem.from_data(
        rows.toarray(), y, 0.7, 0.8, sample_weight=weights, **settings
    )
    expected = sm.solve(dense)
    no_matrices()
    found = sm.solve(
        sm.MarginProblem.from_data(rows, y, 0.7, 0.8, sample_weight=weights, **settings)
    )
    assert (found.status, expected.status) == ("optimal", "optimal")
    assert relative(found.w, expected.w) < 1e-6
    assert found.worst_case_fnr == pytest.approx(expected.worst_case_fnr, rel=1e-5)
    model = sm.MarginClassifier(0.7, 0.8, **settings).fit(rows, y, weights)
    np.testing.assert_allclose(
        model.decision_function(rows), expected.decision_function(rows), atol=1e-4
    )


def test_a_column_in_large_units_is_verified(no_matrices):
    rows = widened(1e5 * NOISE, 1e3 * (NOISE > 0.9))
    expected = sm.solve(sm.MarginProblem.from_data(rows.toarray(), y, 0.7, 0.7))
    no_matrices()
    found = sm.solve(sm.MarginProblem.from_data(rows, y, 0.7, 0.7))
    assert (found.status, found.t) == ("optimal", pytest.approx(expected.t, rel=1e-8))
    # Its variance must not become the ridge of all the others.
    plain, loud = (sm.MarginClassifier().fit(each, y).decision_function(each) for each in (X, rows))
    assert roc_auc_score(y, loud) > roc_auc_score(y, plain) - 0.05


def test_tuning_is_not_swamped_by_a_column_in_large_units():
    rows, labels = sentences(1600, 1200)
    loud = sparse.hstack([rows, 1e4 * np.random.default_rng(0).random((1600, 1))], format="csr")
    plain, found = (
        sm.MarginClassifierCV(cv=2, random_state=0)
        .fit(each[:800], labels[:800])
        .decision_function(each[800:])
        for each in (rows, loud)
    )
    assert roc_auc_score(labels[800:], found) > roc_auc_score(labels[800:], plain) - 0.02 > 0.7


def test_automatic_shrinkage_is_that_of_scikit_learn():
    model = sm.MarginClassifier(shrinkage="auto").fit(X, y)
    assert model.shrinkage_ == pytest.approx([oas(DENSE[y == side])[1] for side in (1, 0)])


def test_default_shrinkage_ranks_new_rows_about_as_well_as_the_best_amount():
    rows, labels = sentences(2800, 700)

    def area(**settings):
        model = sm.MarginClassifier(**settings).fit(rows[:800], labels[:800])
        return roc_auc_score(labels[800:], model.decision_function(rows[800:]))

    areas = [area(shrinkage=amount) for amount in (0.01, 0.3, 0.7, 1)]
    assert area() > max(areas) - 0.005
    assert area() > min(areas) + 0.05


def test_default_shrinkage_fades_as_rows_outnumber_columns():
    rows, labels = sentences(24_000, 600)
    few, some, many = (
        sm.MarginClassifier().fit(rows[:m], labels[:m]).shrinkage_[0] for m in (310, 2400, 24_000)
    )
    assert few == pytest.approx(0.85)  # the documented limit
    assert many < 0.15 < some < 0.7


def test_the_rates_hold_for_the_shrunk_moments():
    model = sm.MarginClassifier().fit(X, y)
    w, rho = model.coef_[0], model.shrinkage_[0]
    for side, sign in ((1, 1), (0, -1)):
        scores = sign * model.decision_function(X[y == side])
        variance = (1 - rho) * scores.var() + rho * DENSE[y == side].var(axis=0).mean() * w @ w
        assert scores.mean() - kappa(model.max_fnr_) * variance**0.5 == pytest.approx(1)


def test_infeasible_rates_are_proved_and_the_advice_is_the_dense_one(no_matrices):
    dense = sm.MarginProblem.from_data(DENSE, y, 0.1, 0.2, shrinkage=0.5)
    expected, frontier = sm.solve(dense).message, sm.frontier(dense)
    no_matrices()
    problem = sm.MarginProblem.from_data(X, y, 0.1, 0.2, shrinkage=0.5)
    solution = sm.solve(problem)
    assert (solution.status, solution.message) == ("infeasible", expected)
    for moments, rate in ((dense.positive, 0.1), (dense.negative, 0.2)):
        offset = solution.common_point - moments.mean
        assert offset @ np.linalg.solve(moments.covariance, offset) <= kappa(rate) ** 2 * (1 + 1e-9)
    least = frontier.minimax_rate
    assert sm.frontier(problem).minimax_rate == pytest.approx(least, rel=1e-6)
    statuses = [
        each.status for each in sm.sweep(problem, [(least * s,) * 2 for s in (0.999, 1.001)])
    ]
    assert statuses == ["infeasible", "optimal"]


def test_given_rates_are_kept_by_shrinking_less():
    rows, labels = sentences(400, 3000)
    with pytest.raises(sm.InfeasibleError):
        sm.MarginClassifier(0.05, 0.05, shrinkage=0.9).fit(rows, labels)
    model = sm.MarginClassifier(0.05, 0.05).fit(rows, labels)
    assert (model.max_fnr_, model.max_fpr_) == (0.05, 0.05)
    assert max(model.worst_case_fnr_, model.worst_case_fpr_) <= 0.05
    assert max(model.shrinkage_) < 0.01


@pytest.mark.parametrize("rates", [(0.5, None), (None, 0.5), (0.26, None)])
def test_one_open_rate(rates):
    model = sm.MarginClassifier(*rates, shrinkage=0.5).fit(X, y)
    assert set(rates) - {None} <= {model.max_fnr_, model.max_fpr_}
    dense = sm.MarginClassifier(model.max_fnr_, model.max_fpr_, shrinkage=0.5).fit(DENSE, y)
    assert relative(model.coef_, dense.coef_) < 1e-6


@pytest.mark.parametrize("rates", [(0.3, 0.5), (0.5, 0.3), (0.5, 0.5), (1e-9, 0.5), (0.5, 1e-9)])
def test_an_ellipsoid_that_is_a_point(rates, no_matrices):
    settings = {"bound": "gaussian", "shrinkage": 0.3}  # for which a rate of a half has κ = 0
    expected = sm.solve(sm.MarginProblem.from_data(DENSE, y, *rates, **settings))
    no_matrices()
    found = sm.solve(sm.MarginProblem.from_data(X, y, *rates, **settings))
    assert found.status == expected.status == ("infeasible" if 1e-9 in rates else "optimal")
    assert found.distance_bounds == pytest.approx(expected.distance_bounds, rel=1e-10)


def test_overlap_without_shrinkage_beside_an_empty_column():
    rows = widened(np.zeros(900))
    assert sm.solve(sm.MarginProblem.from_data(rows, y, 0.001, 0.001)).status == "infeasible"


def test_a_flat_contact_falls_back_on_matrices():
    rows, labels = sentences(320, 700)
    expected = sm.solve(sm.MarginProblem.from_data(rows.toarray(), labels, 0.01, 0.01))
    found = sm.solve(sm.MarginProblem.from_data(rows, labels, 0.01, 0.01))
    assert (found.status, found.t) == ("optimal", pytest.approx(expected.t, rel=1e-8))


@pytest.mark.parametrize("more", [{"backend": "clarabel"}, {"backend": "spheres"}])
def test_other_backends_fit_the_same_model(more):
    rows, labels = sentences(310, 510)
    native, other = (sm.MarginClassifier(**each).fit(rows, labels) for each in ({}, more))
    assert (other.max_fnr_, other.shrinkage_) == (native.max_fnr_, native.shrinkage_)
    assert relative(other.coef_, native.coef_) < 1e-3


def test_subgroups_and_signs_equal_the_dense_answer():
    rows, labels = sentences(310, 510)
    for settings, subgroups in (({}, np.arange(310) // 2 % 2), ({"signs": {0: 1}}, None)):
        model = sm.MarginClassifier(0.6, 0.6, shrinkage=0.5, **settings)
        found, dense = (
            model.fit(each, labels, None, subgroups).coef_ for each in (rows, rows.toarray())
        )
        assert relative(found, dense) < 1e-5


def test_chunks_give_the_one_shot_answer(no_matrices):
    no_matrices()
    rows, model = VARIANTS["a constant and a time stamp"], sm.MarginClassifier()
    for chunk in np.array_split(np.argsort(y), [1, 200, 500, 880]):
        model = pickle.loads(pickle.dumps(model)).partial_fit(rows[chunk], y[chunk])
    assert relative(model.coef_, sm.MarginClassifier().fit(rows, y).coef_) < 1e-6


def test_merged_rows_are_let_go_once_a_matrix_is_smaller(monkeypatch):
    monkeypatch.setattr("socp_margin.moments.sparse_rows._LARGEST_STACK", 0.01)
    model = sm.MarginClassifier().partial_fit(X[:500], y[:500]).partial_fit(X[500:], y[500:])
    assert relative(model.coef_, sm.MarginClassifier().fit(X, y).coef_) < 1e-6


def test_a_limit_gives_true_bounds():
    problem = sm.MarginProblem.from_data(X, y, 0.6, 0.6, shrinkage=0.1)
    stopped = sm.solve(problem, max_iter=4)
    lower, upper = stopped.distance_bounds
    assert (stopped.status, stopped.iterations) == ("limit", 4)
    assert 0 < lower < sm.solve(problem).distance < upper


def test_text_that_no_matrix_could_hold():
    rows, labels = sentences(30_000, 100_000)
    model, (train, test) = sm.MarginClassifier(), (slice(24_000), slice(24_000, None))
    own = rows[train]
    used = peak_bytes(lambda: model.fit(own, labels[train]))
    assert used < 3 * (own.data.nbytes + own.indices.nbytes) + 48 * 8 * 100_000
    peer = LogisticRegression().fit(own, labels[train])
    ours, theirs = (
        roc_auc_score(labels[test], m.decision_function(rows[test])) for m in (model, peer)
    )
    assert ours > theirs - 0.01 > 0.7
    with pytest.raises(sm.InfeasibleError, match="smallest equal rates"):
        sm.MarginClassifier(0.01, 0.01).fit(own, labels[train])


def test_the_same_mean_and_bad_numbers():
    twice, labels = sparse.vstack([X, X], format="csr"), np.repeat([0, 1], 900)
    with pytest.raises(sm.InfeasibleError, match="same mean"):
        sm.MarginClassifier().fit(twice, labels)
    for bad, cause in ((np.nan, "NaN at row 0"), (1e200, "overflow")):
        rows = X.copy()
        rows.data[0] = bad
        with pytest.raises(sm.InputError, match=cause):
            sm.MarginClassifier().fit(rows, y)
