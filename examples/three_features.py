"""The widest margin that uses at most three features. In Pyomo, with SCIP (the extra `scip`)."""

import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import socp_margin as sm

X, y = load_breast_cancer(return_X_y=True)
problem = sm.MarginProblem.from_data(scale(X), y, max_fnr=0.35, max_fpr=0.35, pos_label=0)
features = range(problem.n_features)

model = pyo.ConcreteModel()
model.w = pyo.Var(features)
model.used = pyo.Var(features, within=pyo.Binary)
model.square = pyo.Var(features, within=pyo.NonNegativeReals)
margin = sm.embed_pyomo(model, problem, w=model.w)

# This rotated cone gives a much tighter relaxation than bounds on the weights alone.
model.link = pyo.Constraint(features, rule=lambda m, j: m.w[j] ** 2 <= m.square[j] * m.used[j])
# The solver's tolerance on a square would let unused weights reach 1e-3. These pin them to 0.
model.above = pyo.Constraint(features, rule=lambda m, j: m.w[j] <= 10 * m.used[j])
model.below = pyo.Constraint(features, rule=lambda m, j: m.w[j] >= -10 * m.used[j])
model.budget = pyo.Constraint(expr=pyo.quicksum(model.used.values()) <= 3)
model.objective = pyo.Objective(expr=pyo.quicksum(model.square.values()))
pyo.SolverFactory("scip_direct").solve(model)

print(f"norm of w: {margin.solution().t:.5f}")
print("columns:", [j for j in features if model.used[j].value > 0.5])
