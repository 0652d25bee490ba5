"""Reasons are held to closed forms, and to quadrature of the model's own score."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import socp_margin as sm
from socp_margin.estimators.explanation import explainer, strongest
from tests.support import ROOT

KERNELS = {
    "linear": {},
    "rbf": {"kernel": "rbf", "gamma": 0.4},
    "cubic": {"kernel": "poly", "coef0": 1.0},
    "first degree": {"kernel": "poly", "degree": 1},
}

rng = np.random.default_rng(0)
y = (rng.random(160) < 0.35).astype(int)
X = rng.normal(size=(160, 3)) + np.outer(y, [2.0, 1.0, 0.0]) + [0.0, 5.0, -2.0]
TABLE = pd.DataFrame(
    {
        "job": np.where(rng.random(160) < 0.2 + 0.5 * y, "clerk", rng.choice(["a", "b"], 160)),
        "age": X[:, 0],
        "pay": np.where(rng.random(160) < 0.2, np.nan, X[:, 1]),
        "noise": X[:, 2],
    }
)


def explained(model, rows):
    """The explanation, which must add up to the score."""
    why = sm.explain(model, rows)
    assert why.values.shape[1] == len(why.columns)
    total = why.base + why.values.sum(axis=1)
    np.testing.assert_allclose(total, model.decision_function(rows), rtol=1e-9, atol=1e-9)
    return why


def integrated(model, origin, row, nodes=200, h=1e-5):
    """Gauss-Legendre quadrature of central differences of the score."""
    t, weights = np.polynomial.legendre.leggauss(nodes)
    path, score = origin + np.outer((t + 1) / 2, row - origin), model.decision_function
    slopes = [(score(path + step) - score(path - step)) / (2 * h) for step in h * np.eye(len(row))]
    return (row - origin) * (np.array(slopes) @ weights) / 2


def test_a_linear_part_is_weight_times_difference_from_the_weighted_mean():
    weights = np.arange(160) % 3
    model = sm.MarginClassifier().fit(X, y, sample_weight=weights)
    why = explained(model, X)
    expected = (X - np.average(X, axis=0, weights=weights)) * model.coef_
    np.testing.assert_allclose(why.values, expected, atol=1e-12)
    assert why.columns == ["column 1", "column 2", "column 3"]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", KERNELS)
def test_parts_are_the_integral_of_the_gradient(kernel, layout):
    model = sm.MarginClassifier(**KERNELS[kernel]).fit(layout(X), y)
    mean = X.mean(axis=0)
    rows = np.vstack([X[:3], mean, mean + 1e-9, mean + np.array([25.0, -9.0, 0.0])])
    expected = [integrated(model, mean, row) for row in rows]
    np.testing.assert_allclose(explained(model, layout(rows)).values, expected, 1e-6, 1e-6)


def test_an_rbf_row_however_far_adds_up():
    model = sm.MarginClassifier(kernel="rbf").fit(X + 1e6, y)
    explained(model, 1e6 + np.vstack([X, 1e4 * X, 1e100 * X]))


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_row_is_explained_alike_in_any_batch_and_after_saving(kernel, tmp_path):
    model = sm.MarginClassifier(**KERNELS[kernel]).fit(X, y)
    whole = explained(model, np.tile(X, (8, 1)))
    sm.save(model, tmp_path / "model.json")
    alone = explained(sm.load(tmp_path / "model.json"), X[-1:])
    assert alone.base == whole.base
    np.testing.assert_allclose(alone.values, whole.values[-1:], atol=1e-10)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_tuned_model_is_explained_by_the_tables_columns(kernel):
    model = sm.MarginClassifierCV(0.3, cv=2, kernels=[kernel], pos_label=0, random_state=0)
    why = explained(model.fit(TABLE, y), TABLE)
    assert why.columns == list(TABLE)
    features = model.estimator_[0].transform(TABLE)
    parts = integrated(model.estimator_[-1], features.mean(axis=0), features[5])
    names = model.estimator_[0].get_feature_names_out()
    expected = [parts[[name.startswith(column) for name in names]].sum() for column in TABLE]
    np.testing.assert_allclose(why.values[5], expected, atol=1e-6)


@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_a_scikit_learn_pipeline_keeps_each_columns_features_together(sparse_threshold):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), "passthrough", StandardScaler())
    columns = make_column_transformer(
        (numbers, ["pay", "age"]),
        (OneHotEncoder(drop="first"), ["job"]),
        sparse_threshold=sparse_threshold,
    )
    model = make_pipeline(columns, sm.MarginClassifier(shrinkage=0.1)).fit(TABLE, y)
    why = explained(model, TABLE)
    # In an additive model, changing one column moves the score by the change in its own part.
    for j, name in enumerate(TABLE):
        other = TABLE.assign(**{name: TABLE[name].to_numpy()[::-1]})
        moved = model.decision_function(other) - model.decision_function(TABLE)
        np.testing.assert_allclose(why.values[::-1, j] - why.values[:, j], moved, atol=1e-10)
    np.testing.assert_allclose(why.values.mean(axis=0), 0, atol=1e-10)


def test_a_column_that_is_not_selected_has_no_part():
    model = make_pipeline(SelectKBest(k=2), sm.MarginClassifier()).fit(X[:, ::-1], y)
    assert explained(model, X[:, ::-1]).values.any(axis=0).tolist() == [False, True, True]


@pytest.mark.parametrize("pos_label", [0, 1])
def test_wrappers_and_solutions_add_up(pos_label):
    scaled = make_pipeline(StandardScaler(), sm.MarginClassifier(kernel="rbf"))
    search = GridSearchCV(scaled, {"marginclassifier__gamma": [0.1]}, cv=2).fit(X, y)
    scorers = [search, FrozenEstimator(search), LogisticRegression().fit(X, y)]
    for kernel in ("linear", "rbf"):
        problem = sm.MarginProblem.from_data(
            X, y, max_fnr=0.6, max_fpr=0.6, kernel=kernel, shrinkage=0.1, pos_label=pos_label
        )
        scorers.append(sm.solve(problem))
    for scorer in scorers:
        explained(scorer, X)
        certified = sm.CertifiedClassifier(scorer, max_fnr=0.3, pos_label=pos_label)
        explained(certified.fit(X + 0.01, y), X)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_models_that_a_release_saved_are_explained(release):
    folder = ROOT / f"tests/fixtures/release-{release}"
    new = pd.read_csv(folder / "new.csv")
    names = list(json.loads((folder / "scores.json").read_text()))
    assert names
    for name in names:
        if "precomputed" not in name:
            model = sm.load(folder / name)
            columns = getattr(model, "feature_names_in_", None)
            explained(model, new[["a", "b", "c"]].to_numpy() if columns is None else new[columns])


@pytest.mark.parametrize("kernel", KERNELS)
def test_wide_sparse_rows_stay_sparse_and_start_from_an_empty_row(kernel):
    noise = sparse.random_array((160, 1200), density=0.003, random_state=np.random.default_rng(0))
    rows = sparse.hstack([X, noise], format="csr")
    model = sm.MarginClassifier(shrinkage=0.5, **KERNELS[kernel]).fit(rows, y)
    why = explained(model, rows)
    assert why.values.nnz <= rows.nnz
    assert why.base == pytest.approx(model.decision_function(np.zeros((1, 1203)))[0])
    np.testing.assert_allclose(
        explained(model, rows[:9].toarray()).values, why.values[:9].toarray(), atol=1e-10
    )


def test_a_text_is_explained_by_its_words():
    texts = ["win cash now", "cash prize", "win a prize", "see you soon", "lunch soon", "see lunch"]
    model = make_pipeline(CountVectorizer(), TfidfTransformer(), LogisticRegression())
    why = explained(model.fit(texts, [1, 1, 1, 0, 0, 0]), ["cash for lunch"])
    parts = dict(zip(why.columns, why.values.toarray()[0], strict=True))
    assert {word: part > 0 for word, part in parts.items() if part} == {"cash": 1, "lunch": 0}


def test_too_many_sparse_rows_are_not_made_dense(monkeypatch):
    monkeypatch.setattr(explainer, "_DENSE_NUMBERS", 300)
    with pytest.raises(sm.InputError, match="at most 100 at a time"):
        sm.explain(sm.MarginClassifier().fit(X, y), sparse.csr_array(X))


@pytest.mark.parametrize(
    ("model", "rows", "cause"),
    [
        (sm.MarginClassifier(kernel="precomputed"), X @ X.T, "precomputed"),
        (sm.MarginClassifier(kernel=lambda a, b: a @ b.T), X, "is a function"),
        (make_pipeline(PCA(2), sm.MarginClassifier()), X, "PCA mixes the columns"),
        (make_pipeline(FunctionTransformer(np.tanh), sm.MarginClassifier()), X, "one-to-one"),
        (GaussianNB(), X, "Cannot explain a GaussianNB"),
    ],
)
def test_what_cannot_be_explained_is_refused(model, rows, cause):
    with pytest.raises(sm.InputError, match=cause):
        sm.explain(model.fit(rows, y), rows)


def test_bad_input_is_refused():
    with pytest.raises(NotFittedError):
        sm.explain(sm.MarginClassifierCV(), X)
    with pytest.raises(sm.InputError, match="Cannot explain a str"):
        sm.explain("model.json", X)
    model = sm.MarginClassifier().fit(X, y)
    with pytest.raises(sm.InputError, match="2 features"):
        sm.explain(model, X[:, :2])
    with pytest.raises(sm.InputError, match=r"(?i)nan|gap|missing"):
        sm.explain(model, [[1.0, np.nan, 2.0]])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_strongest_parts_are_the_largest_in_size(layout):
    columns, parts = strongest(
        layout(np.array([[1.0, -3, 2], [0, 0, 0], [0, 0, 5], [4, -4, 1]])), 2
    )
    assert parts.tolist() == [[-3, 2], [0, 0], [5, 0], [4, -4]]
    assert columns[parts != 0].tolist() == [1, 2, 2, 0, 1]
