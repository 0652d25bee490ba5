"""Classify rows that have missing inputs, with one cone a row. In CVXPY.

Given the inputs that a row has, those that it lacks have a mean and a covariance. So the row is an
ellipsoid and not a point, and must clear the margin with probability 80%, or pay for its slack. A
complete row has no spread, and keeps the constraint of an ordinary support vector machine.
"""

import cvxpy as cp
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import socp_margin as sm

X, y = load_breast_cancer(return_X_y=True)
X, side = scale(X[:, :10]), 2 * y - 1
holed = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)

complete = ~np.isnan(holed).any(axis=1)
population = sm.Moments.from_data(holed[complete])
precision = np.linalg.inv(population.covariance)


def moments_of(row):
    """The row's moments given the inputs that it has, as they are for a Gaussian population."""
    gaps = np.isnan(row)
    spread = np.linalg.inv(precision[gaps][:, gaps])
    pull = precision[gaps][:, ~gaps] @ (row - population.mean)[~gaps]
    mean, factor = row.copy(), np.zeros((len(row), gaps.sum()))
    mean[gaps] = population.mean[gaps] - spread @ pull
    factor[gaps] = np.linalg.cholesky(spread)
    return sm.Moments.from_factor(mean, factor)


rows = [moments_of(row) for row in holed]
w, b, slack = cp.Variable(10), cp.Variable(), cp.Variable(len(rows), nonneg=True)
clear = sm.chance_cvxpy(rows, cp.outer(side, w), side * b + 1 - slack, 0.2, bound="gaussian")
answer = sm.solve(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(slack)), [clear]))

right = side * (np.array([row.mean for row in rows]) @ w.value - b.value) > 0
print(f"objective: {answer.objective:.5f}, {answer.status}")
print(f"accuracy on the {(~complete).sum()} rows with gaps: {right[~complete].mean():.1%}")
