"""A scorecard: small whole weights, on tests that fit a budget. In CVXPY, with the extra `scip`.

Each test's result is a grade from 0 to 4, and a patient's score is a sum that needs no calculator.
The prices are made up.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer

import socp_margin as sm

PRICES = {
    "mean radius": 10,
    "worst texture": 10,
    "worst smoothness": 15,
    "worst perimeter": 40,
    "worst concave points": 30,
}
BUDGET = 55
MOST_POINTS = 3
RATE = 0.35

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
grades = (5 * X[list(PRICES)].rank(pct=True)).clip(upper=4).astype(int)
problem = sm.MarginProblem.from_data(grades, y, max_fnr=RATE, max_fpr=RATE, pos_label=0)

points = cp.Variable(len(PRICES), integer=True)
ordered = cp.Variable(len(PRICES), boolean=True)
price = np.array(list(PRICES.values())) @ ordered
margin = sm.embed_cvxpy(problem, w=points)
rules = [cp.abs(points) <= MOST_POINTS * ordered, price <= BUDGET]
answer = sm.solve(cp.Problem(cp.Minimize(margin.t), [*margin.constraints, *rules]))

card = margin.solution()
print(f"norm of w: {card.t:.5f}, which is {card.status}. SCIP's claim: {answer.claim}")
for test, weight in zip(PRICES, card.w, strict=True):
    if weight:
        print(f"{weight:+.0f} for each grade of {test}")
print(f"Malignant from a score of {np.ceil(card.b):.0f}.")

figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
totals = grades @ card.w
bins = np.arange(totals.min() - 0.5, totals.max() + 1)
ax.hist([totals[y == 1], totals[y == 0]], bins, label=["benign", "malignant"])
ax.axvline(np.ceil(card.b) - 0.5, color="black", lw=1)
ax.set(xlabel="score", ylabel="patients")
ax.legend()
figure.savefig("scorecard.png")
