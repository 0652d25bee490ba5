import numpy as np
import pytest
from sklearn.datasets import make_circles

import socp_margin as sm
from socp_margin.data.batches import Batches
from socp_margin.data.schema import Column
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.training import Trainer
from socp_margin.workflows.importance import permutation_importance


def importance(model, X, y, groups=None):
    schema = [Column(f"x{j}") for j in range(X.shape[1])]
    rows = Batches.of(X, y == 0, np.array([0, 1]), schema, groups)
    trained = Trainer(ColumnEncoder(), model.set_params(pos_label=0)).train(rows)
    return permutation_importance(trained, rows)


@pytest.mark.parametrize("copies", [1, 3])
def test_noise_that_a_model_learnt_by_heart_does_not_matter(copies):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = np.column_stack([rng.random(300) < 0.2 + 0.6 * y, rng.normal(size=(300, 3))])
    subjects = np.repeat(np.arange(300), copies)
    overfitted = sm.MarginClassifier(kernel="rbf", gamma=5.0, shrinkage=0.01)
    losses, rows = importance(overfitted, X[subjects], y[subjects], subjects)
    assert rows == 300 * copies
    assert losses.pop("x0") > 0.15 > 0.06 > max(losses.values())


def test_a_class_of_one_row_leaves_nothing_to_measure_on():
    X = np.arange(6.0)[:, None]
    assert importance(sm.MarginClassifier(), X, np.array([0, 1, 1, 1, 1, 1])) is None


def test_a_kernel_relies_on_columns_whose_means_are_equal():
    X, y = make_circles(300, noise=0.05, factor=0.3, random_state=0)
    X = np.column_stack([np.random.default_rng(0).normal(0, 0.3, 300), X])
    losses = importance(sm.MarginClassifier(kernel="rbf"), X, y).losses
    assert min(losses["x1"], losses["x2"]) > 0.1 > 0.01 > abs(losses["x0"])


def test_shuffling_the_only_signal_of_a_wide_table_leaves_a_coin():
    y = np.arange(3000) % 2
    X = np.random.default_rng(0).normal(size=(3000, 120))
    X[:, 117] += 8 * y
    losses, rows = importance(sm.MarginClassifier(), X, y)
    assert (next(iter(losses)), len(losses), rows) == ("x117", 100, 300)
    assert losses["x117"] == pytest.approx(0.5, abs=0.1)  # three standard errors
