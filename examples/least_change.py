"""What is the least change to a patient's measurements that clears them? In CVXPY."""

import cvxpy as cp
import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import socp_margin as sm

cancer = load_breast_cancer()
X, y = scale(cancer.data), cancer.target
fitted = sm.solve(sm.MarginProblem.from_data(X, y, max_fnr=0.3, max_fpr=0.3, pos_label=0))

x = cp.Variable(X.shape[1])
cleared = sm.decision_expression(fitted, x) <= -1
change = cp.Problem(cp.Minimize(cp.norm(x - X[0])), [cleared]).solve("CLARABEL")

print(f"least change: {change:.5f}")

figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
steps = x.value - X[0]
largest = abs(steps).argsort()[-10:]
ax.barh(cancer.feature_names[largest], steps[largest])
ax.set(xlabel="the ten largest changes, in standard deviations")
figure.savefig("least_change.png")
