"""A soft margin over clusters: each has a chance constraint, and may pay to break it. In CVXPY.

The program grows with the clusters and not with the rows. Here they are the ten digits, and the
task is to tell odd from even, which no plane does at these rates.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import socp_margin as sm

X, digit = load_digits(return_X_y=True)
w, b, slack = cp.Variable(64), cp.Variable(), cp.Variable(10, nonneg=True)
constraints = []
for k in range(10):
    cluster, side = sm.Moments.from_data(X[digit == k] / 16), 1 if k % 2 else -1
    constraints.append(sm.chance_cvxpy(cluster, side * w, side * b + 1 - slack[k], rate=0.3))
model = cp.Problem(cp.Minimize(cp.norm(w) + 10 * cp.sum(slack)), constraints)
model.solve("CLARABEL")

print(f"objective: {model.value:.5f}")
print(f"digits that needed slack: {[k for k in range(10) if slack.value[k] > 1e-6]}")
print(f"accuracy: {((X / 16 @ w.value > b.value) == digit % 2).mean():.1%}")

figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
scores = X / 16 @ w.value - b.value
ax.violinplot([scores[digit == k] for k in range(10)], range(10), showextrema=False)
ax.axhline(0, color="black", lw=1)
ax.set(xticks=range(10), xlabel="digit", ylabel="score, positive for odd")
figure.savefig("clusters.png")
