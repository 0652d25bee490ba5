"""Chunks, sparse rows and single precision give the one-shot answer, in little memory."""

import pickle
from functools import reduce

import numpy as np
import pytest
from scipy import sparse

import socp_margin as sm
from benchmarks.measure import peak_bytes
from tests.patients import by_hand
from tests.support import blobs, relative

X, Y = blobs(rows=150)
X = np.round(X * 1024) / 1024  # so that adding 1e9 is exact


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("seed", range(3))
def test_chunks_in_any_order(seed, offset):
    rng = np.random.default_rng(seed)
    chunks = np.split(np.argsort(Y), [1, 2, 40, 150, 151, 290])  # each holds one class
    model = sm.MarginClassifier(0.3, 0.4)
    for i in rng.permutation(len(chunks)):
        model = pickle.loads(pickle.dumps(model)).partial_fit(X[chunks[i]] + offset, Y[chunks[i]])
    _, w, b = by_hand(X, Y == 1, scale=False)
    assert relative(model.coef_[0], w) < 1e-7
    assert relative(model.coef_, sm.MarginClassifier(0.3, 0.4).fit(X, Y).coef_) < 1e-11
    np.testing.assert_allclose(model.decision_function(X + offset), X @ w - b, atol=1e-6)
    merged = reduce(sm.Moments.merge, (sm.Moments.from_data(X[c] + offset) for c in chunks))
    np.testing.assert_allclose(merged.covariance, np.cov(X.T, bias=True), rtol=1e-12)


def test_chunks_with_weights_shrinkage_words_and_open_rates():
    words, weights = np.array(["no", "yes indeed"])[Y], np.arange(300) // 100
    whole = sm.MarginClassifier(shrinkage="auto").fit(X.repeat(weights, 0), words.repeat(weights))
    model = sm.MarginClassifier(shrinkage="auto")
    for rows in np.split(np.arange(300), 6):  # the first two have no weight
        model.partial_fit(X[rows], words[rows].tolist(), sample_weight=weights[rows])
    assert relative(model.coef_, whole.coef_) < 1e-9
    assert model.classes_.tolist() == ["no", "yes indeed"]


def test_rows_that_are_infeasible_so_far_are_kept():
    model = sm.MarginClassifier(0.3, 0.3).partial_fit([[3.0], [4.0]], [1, 1], classes=[0, 1])
    with pytest.raises(sm.InputError, match="one class"):
        model.predict([[0]])
    assert model.partial_fit([[0.0]], [0]).predict([[4]]) == [1]
    model.partial_fit([[7.0]], [0])
    assert not hasattr(model, "coef_")  # the older classifier no longer meets the rates
    with pytest.raises(sm.InfeasibleError, match="rows so far"):
        model.predict([[0]])
    model.partial_fit(np.zeros((98, 1)), np.zeros(98, dtype=int))
    distance = 3.5 - 0.07 - np.sqrt(7 / 3) * (0.5 + np.sqrt(0.49 - 0.07**2))
    assert model.distance_ == pytest.approx(distance)


@pytest.mark.parametrize(
    ("rows", "labels"),
    [(X[:2], [0, 2]), (X[:2, :3], [0, 1]), (X[:2] * np.nan, [0, 1]), (X[:0], [])],
)
def test_a_bad_chunk_changes_nothing(rows, labels):
    model = sm.MarginClassifier().fit(X[:100], Y[:100])
    with pytest.raises(sm.InputError):
        model.partial_fit(rows, labels)
    model.partial_fit(X[100:], Y[100:])
    assert relative(model.coef_, sm.MarginClassifier().fit(X, Y).coef_) < 1e-10


def test_what_cannot_be_continued_says_so(tmp_path):
    assert not hasattr(sm.MarginClassifier(kernel="rbf"), "partial_fit")
    sm.save(sm.MarginClassifier().fit(X, Y), tmp_path / "m.json")
    with pytest.raises(sm.InputError, match="no moments"):
        sm.load(tmp_path / "m.json").partial_fit(X, Y)


@pytest.mark.parametrize("kind", ["float32", "sparse"])
def test_tall_rows_are_not_copied(kind):
    rng = np.random.default_rng(0)
    y = np.arange(100_000) % 2
    dense = ((rng.random((100_000, 60)) < 0.03 + 0.05 * y[:, None]) * 1.0).astype("f4")
    rows = dense if kind == "float32" else sparse.csr_array(dense)
    model = sm.MarginClassifier()
    assert peak_bytes(lambda: model.fit(rows, y).predict(rows)) < dense.nbytes / 2
    assert relative(model.coef_, sm.MarginClassifier().fit(dense.astype(float), y).coef_) < 1e-10


@pytest.mark.parametrize("shrinkage", [None, "auto"])
@pytest.mark.parametrize("giant", [1.0, 1e9])
def test_wide_sparse_rows(shrinkage, giant):
    rng = np.random.default_rng(0)
    dense, y = rng.random((60, 30_000)) * (rng.random((60, 30_000)) < 0.005), np.arange(60) % 2
    dense[:, 0] = giant * rng.random(60)
    dense[2] = dense[0]
    rows, model = sparse.csr_array(dense), sm.MarginClassifier(0.2, 0.3, shrinkage=shrinkage)
    if giant > 1 and shrinkage:  # shrinking spreads that column's variance over all the others
        with pytest.raises(sm.InfeasibleError):
            model.fit(rows, y)
        return
    expected = sm.solve(sm.MarginProblem.from_data(dense, y, 0.2, 0.3, shrinkage=shrinkage))
    used = peak_bytes(lambda: model.fit(rows, y))
    assert relative(model.coef_[0], expected.w) < 1e-6
    np.testing.assert_allclose(
        model.decision_function(rows), expected.decision_function(dense), atol=1e-5
    )
    assert giant > 1 or used < dense.nbytes / 4


def test_wide_dense_rows_need_no_square_matrix():
    rows, y = np.random.default_rng(0).normal(size=(40, 50_000)), np.arange(40) % 2
    assert (
        peak_bytes(lambda: sm.MarginClassifier(0.3, 0.3, shrinkage=0.01).fit(rows, y))
        < 5 * rows.nbytes
    )


@pytest.mark.parametrize(
    ("work", "remedy"),
    [
        (lambda: sm.Moments(np.zeros(200_000), sparse.eye_array(200_000)), "from_factor"),
        (lambda: sm.Moments.from_data(np.eye(2, 200_000)).covariance, "factor"),
        (
            lambda: sm.Moments.from_data(sparse.eye_array(300_000, 200_000)).factor,
            "Select or project",
        ),
        (
            lambda: sm.MarginClassifier(kernel="rbf", n_landmarks=None).fit(
                np.arange(1e6)[:, None], np.arange(10**6) % 2
            ),
            "n_landmarks",
        ),
    ],
)
def test_work_that_cannot_fit_is_refused(work, remedy):
    with pytest.raises(sm.InputError, match=rf"needs about [\d,.]+ GB.*{remedy}"):
        work()


@pytest.mark.parametrize("mistake", [{"backend": "clarabell"}, {"shrinkage": 2}, {"pos_label": 5}])
def test_a_chunk_that_raises_can_be_given_again(mistake):
    model = sm.MarginClassifier(0.3, 0.4).partial_fit(X[:100], Y[:100])
    settings, scores = model.get_params(), model.decision_function(X)
    with pytest.raises(sm.InputError):
        model.set_params(**mistake).partial_fit(X[100:], Y[100:])
    assert (model.decision_function(X) == scores).all()
    model.set_params(**settings).partial_fit(X[100:], Y[100:])
    assert relative(model.coef_[0], by_hand(X, Y == 1, scale=False)[1]) < 1e-7


def test_a_fit_that_raises_keeps_no_rows():
    model = sm.MarginClassifier(1e-3, 1e-3)
    with pytest.raises(sm.InfeasibleError):
        model.fit(X[:100], Y[:100])
    model.set_params(max_fnr=0.3, max_fpr=0.4).partial_fit(X, Y)
    assert relative(model.coef_[0], by_hand(X, Y == 1, scale=False)[1]) < 1e-7


@pytest.mark.parametrize(
    "labels", [(0.5, 0), (-1, True), (-1, np.uint8(1)), (b"sick!!", b"ok"), ("sick!!", "ok")]
)
def test_chunks_whose_labels_differ_in_type(labels):
    model = sm.MarginClassifier()
    for side, label in enumerate(labels):
        model.partial_fit(X[side == Y], np.full(150, label))
    assert model.predict([[0] * 4, [3] * 4]).tolist() == list(labels)


def test_classes_given_once_guard_later_chunks(tmp_path):
    model = sm.MarginClassifier().partial_fit(X[Y == 0], Y[Y == 0], classes=[0, 1])
    with pytest.raises(sm.InputError, match="7, which is not among"):
        model.partial_fit(X[:5], [7] * 5)
    with pytest.raises(sm.InputError, match="one class"):
        sm.save(model, tmp_path / "model.json")


@pytest.mark.parametrize("width", [1e-5, 1e-7, 1e-9])
def test_wide_sparse_twins_that_differ_in_one_tiny_column(width):
    twins, y = sparse.random_array((40, 20_000), density=0.005, rng=0), np.repeat([0, 1], 40)
    rows = sparse.hstack([sparse.vstack([twins, twins]), sparse.csr_array(width * y[:, None])])
    assert sm.MarginClassifier(0.2, 0.2).fit(rows, y).distance_ == pytest.approx(width, rel=1e-6)


@pytest.mark.parametrize("gamma", [0.2, "scale"])
@pytest.mark.parametrize("fitted_on", [np.asarray, sparse.csr_array])
def test_rbf_on_sparse_rows_far_from_zero(fitted_on, gamma):
    model = sm.MarginClassifier(0.3, 0.4, kernel="rbf", gamma=gamma, n_landmarks=40)
    expected = model.fit(X, Y).decision_function(X)
    model.fit(fitted_on(X + 1e9), Y)
    for form in (np.asarray, sparse.csr_array):
        assert relative(model.decision_function(form(X + 1e9)), expected) < 1e-6


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_sparse_single_precision_is_converted_in_blocks(kernel):
    rows, y = blobs(rows=100_000, features=50)
    rows = sparse.csr_array(rows.astype(np.float32))
    model = sm.MarginClassifier(kernel=kernel, n_landmarks=20)
    assert peak_bytes(lambda: model.fit(rows, y).predict(rows)) < rows.data.nbytes


def test_duplicate_entries_mean_what_toarray_says():
    row = sparse.csr_array((np.ones(2, bool), [0, 0], [0, 2]), shape=(1, 4))
    model = sm.MarginClassifier().fit(X, Y)
    assert model.decision_function(row) == pytest.approx(model.decision_function([[1, 0, 0, 0]]))
