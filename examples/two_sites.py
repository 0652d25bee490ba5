"""Two hospitals share one set of weights, and each has its own threshold. In CVXPY."""

import cvxpy as cp
import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import socp_margin as sm

X, y = load_breast_cancer(return_X_y=True)
X = scale(X)
SITES = slice(0, 285), slice(285, None)
problems = [
    sm.MarginProblem.from_data(X[rows], y[rows], max_fnr=0.3, max_fpr=0.3, pos_label=0)
    for rows in SITES
]

first = sm.embed_cvxpy(problems[0])
second = sm.embed_cvxpy(problems[1], w=first.w)
model = cp.Problem(cp.Minimize(first.t), first.constraints + second.constraints)
model.solve("CLARABEL")

print(f"norm of w: {model.value:.5f}")
for site in (first.solution(), second.solution()):
    print(f"threshold {site.b:.3f}, false negatives at most {site.worst_case_fnr:.1%}")

figure, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
for ax, site, rows in zip(axes, (first, second), SITES, strict=True):
    sm.plots.ellipsoids(site.solution(), X[rows], y[rows], ax=ax)
figure.savefig("two_sites.png")
