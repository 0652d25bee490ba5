"""Three wines in one program: each gets a score, and the highest wins. In CVXPY.

A wine is wrong if either rival outscores it, so for normal scores, two constraints at 5% keep its
errors below 10%.
"""

from itertools import permutations

import cvxpy as cp
import matplotlib.pyplot as plt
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
scores = X @ W.value.T - b.value
print(f"accuracy: {(scores.argmax(axis=1) == y).mean():.1%}")

figure, ax = plt.subplots(figsize=(6, 4.5), layout="constrained")
leads = scores[:, :2] - scores[:, 2:]
for k in range(3):
    ax.scatter(*leads[y == k].T, s=14, label=f"wine {k}")
far = abs(leads).max()
ax.plot([-far, 0, 0, 0, far], [0, 0, -far, 0, far], color="black", lw=1, label="ties")
ax.set(xlabel="lead of wine 0 over wine 2", ylabel="lead of wine 1 over wine 2")
ax.legend()
figure.savefig("three_classes.png")
