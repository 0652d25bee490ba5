import warnings

import numpy as np
import pytest
from sklearn.covariance import oas

import socp_margin as sm
from tests.support import blobs

X, Y = blobs()


@pytest.mark.parametrize("options", [{"shrinkage": "auto"}, {"kernel": "rbf"}])
@pytest.mark.parametrize("total", [1, 2])
def test_weights_that_are_shares_get_a_warning(options, total):
    with pytest.warns(UserWarning, match="weights count as rows.*average 1"):
        sm.MarginClassifier(**options).fit(X, Y, np.full(len(Y), total / len(Y)))


def test_counts_single_rows_and_stated_shrinkage_get_none():
    with warnings.catch_warnings(action="error"):
        sm.MarginClassifier(shrinkage=0.1).fit(X, Y, np.full(len(Y), 1 / len(Y)))
        sm.MarginClassifier(shrinkage="auto").fit(X[:3], Y[:3])
        model = sm.MarginClassifier(shrinkage="auto").fit(X, Y, np.ones(len(Y)))
    assert model.shrinkage_ == pytest.approx((oas(X[Y == 1])[1], oas(X[Y == 0])[1]))
