"""The cheapest cattle feed that has 21% protein in 95% of batches. In Pyomo.

The figures are those of van de Panne and Popp, Management Science 9(3), 1963, with the variances as
rounded in problem 73 of Hock and Schittkowski.
"""

import numpy as np
import pyomo.environ as pyo

import socp_margin as sm

FOODS = ["barley", "oats", "sesame flakes", "groundnut meal"]
PRICE, FAT = [24.55, 26.75, 39.0, 40.5], [2.3, 5.6, 11.1, 1.3]
protein = sm.Moments([12.0, 11.9, 41.8, 52.1], np.diag([0.28, 0.19, 20.5, 0.62]))

model = pyo.ConcreteModel()
model.share = pyo.Var(FOODS, within=pyo.NonNegativeReals)
shares = list(model.share.values())
model.whole = pyo.Constraint(expr=sum(shares) == 1)
model.fat = pyo.Constraint(expr=np.dot(FAT, shares) >= 5)
sm.chance_pyomo(model, protein, shares, at_least=21, rate=0.05, bound="gaussian")
model.cost = pyo.Objective(expr=np.dot(PRICE, shares))
pyo.SolverFactory("socp_margin_clarabel").solve(model)

print(f"cost: {pyo.value(model.cost):.5f}")
for food, share in model.share.items():
    print(f"{food}: {abs(share.value):.1%}")
