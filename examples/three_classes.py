"""Three wines in one program: each gets a score, and the highest wins. In CVXPY.

A wine is wrong if either rival outscores it, so for normal scores, two constraints at 5% keep its
errors below 10%.
"""

from itertools import permutations

import cvxpy as cp
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import socp_margin as sm

X, y = load_wine(return_X_y=True)
X = scale(X)
wines = [sm.Moments.from_data(X[y == k]) for k in range(3)]
W, b = cp.Variable((3, 13)), cp.Variable(3)
beats = [
    sm.chance_cvxpy(wines[own], W[own] - W[rival], b[own] - b[rival] + 1, 0.05, bound="gaussian")
    for own, rival in permutations(range(3), 2)
]
model = cp.Problem(cp.Minimize(cp.norm(W, "fro")), beats)
model.solve("CLARABEL")

print(f"norm of W: {model.value:.5f}")
print(f"accuracy: {((X @ W.value.T - b.value).argmax(axis=1) == y).mean():.1%}")
