"""What is the least change to a patient's measurements that clears them? In CVXPY."""

import cvxpy as cp
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import socp_margin as sm

X, y = load_breast_cancer(return_X_y=True)
X = scale(X)
fitted = sm.solve(sm.MarginProblem.from_data(X, y, max_fnr=0.3, max_fpr=0.3, pos_label=0))

x = cp.Variable(X.shape[1])
cleared = sm.decision_expression(fitted, x) <= -1
change = cp.Problem(cp.Minimize(cp.norm(x - X[0])), [cleared]).solve("CLARABEL")

print(f"least change: {change:.5f}")
