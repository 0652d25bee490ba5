import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import socp_margin as sm


def assert_moments_of(moments, X, weights=None):
    assert_allclose(moments.mean, np.average(X, axis=0, weights=weights), rtol=1e-12, atol=1e-13)
    expected = np.cov(X.T, aweights=weights, bias=True)
    assert_allclose(moments.covariance, expected, atol=1e-12)
    assert_allclose(moments.factor @ moments.factor.T, expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(50, 4), (3, 8), (30_000, 20)])
@pytest.mark.parametrize("weighted", [False, True])
def test_from_data_matches_numpy(shape, weighted):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape) + 5
    X[:, 1] = 14.62
    weights = np.arange(1.0, len(X) + 1) % 3 if weighted else None
    moments = sm.Moments.from_data(X, weights)
    assert_moments_of(moments, X, weights)
    assert moments.mean[1] == 14.62
    assert not moments.covariance[1].any()


@pytest.mark.parametrize("convert", [np.ndarray.tolist, pd.DataFrame, np.asfortranarray, np.int8])
def test_containers(convert):
    X = np.random.default_rng(0).integers(-100, 100, (20, 3)).astype(float)
    before = X.copy()
    assert_allclose(sm.Moments.from_data(convert(X)).covariance, np.cov(X.T, bias=True))
    assert (before == X).all()


def test_a_tiny_variance_survives_many_rows():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30_000, 20))
    noise = 1e-9 * rng.standard_normal(len(X))
    X[:, 1] = X[:, 0] + noise
    factor = sm.Moments.from_data(X).factor
    assert np.linalg.norm(factor[1] - factor[0]) == pytest.approx(noise.std(), rel=1e-5)


@given(cuts=st.sets(st.integers(1, 39), min_size=1, max_size=6), offset=st.sampled_from([0, 1e9]))
def test_merge_in_any_order(cuts, offset):
    rng = np.random.default_rng(len(cuts))
    X = np.round(rng.standard_normal((40, 3)) * 1024) / 1024
    parts = [sm.Moments.from_data(part + offset) for part in np.split(X, sorted(cuts))]
    merged, *rest = (parts[i] for i in rng.permutation(len(parts)))
    for part in rest:
        merged = merged.merge(part)
    assert merged.count == 40
    assert_allclose(merged.mean, X.mean(0) + offset, rtol=1e-15, atol=1e-14)
    assert_allclose(merged.covariance, np.cov(X.T, bias=True), atol=1e-13)


def test_merge_needs_counts():
    known = sm.Moments([0], [[1]], count=1)
    assert known.merge(sm.Moments([2], [[1]], count=1)).covariance[0, 0] == pytest.approx(2)
    with pytest.raises(sm.InputError, match="count="):
        known.merge(sm.Moments([2], [[1]]))


@pytest.mark.parametrize("columns", [0, 1, 3, 7])
def test_from_factor_of_any_width(columns):
    factor = np.random.default_rng(0).standard_normal((3, columns))
    assert_allclose(sm.Moments.from_factor([0, 0, 0], factor).covariance, factor @ factor.T)


def test_rank_does_not_depend_on_units():
    factor = np.random.default_rng(0).standard_normal((5, 3)) * np.geomspace(1e-8, 1e8, 5)[:, None]
    covariance = factor @ factor.T
    found = sm.Moments(np.zeros(5), covariance).factor
    assert found.shape == (5, 3)
    assert_allclose(found @ found.T, covariance, rtol=1e-10)


@pytest.mark.parametrize(
    "covariance",
    [
        [[1, 0], [0, -1e-17]],
        [[1, 1e-17], [1e-17, 1e-40]],
        [[1, 1], [1, 1 - 2e-16]],
        [[1, 0.5], [0.5 + 1e-16, 1]],
        [[0, 0], [0, 0]],
        np.float32([[1, 1.0000001], [1.0000001, 1]]),
    ],
)
def test_rounding_errors_are_accepted(covariance):
    assert_allclose(sm.Moments([0, 0], covariance).covariance, covariance, atol=1e-6)


@pytest.mark.parametrize(
    ("covariance", "cause"),
    [
        ([[1, 2], [2, 1]], "indefinite.* -1,"),
        ([[1e12, 0], [0, -1]], "indefinite"),
        ([[0, 1], [1, 0]], "indefinite"),
        ([[1, 0.5], [0, 1]], "not symmetric"),
        ([[1, np.nan], [np.nan, 1]], "NaN at row 0, column 1"),
        (np.eye(3), r"shape \(2, 2\)"),
        ([1, 1], "must be a matrix"),
    ],
)
def test_bad_covariances(covariance, cause):
    with pytest.raises(sm.InputError, match=cause):
        sm.Moments([0, 0], covariance)


def test_frames_with_other_columns_are_not_mixed():
    frame = pd.DataFrame({"a": [1.0, 2, 4], "b": [0.0, 5, 1]})
    first, second = sm.Moments.from_data(frame), sm.Moments.from_data(frame[["b", "a"]])
    with pytest.raises(sm.InputError, match="same order"):
        first.merge(second)
    with pytest.raises(sm.InputError, match="same order"):
        sm.MarginProblem(first, second, 0.5, 0.5)
