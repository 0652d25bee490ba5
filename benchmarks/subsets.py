"""The best few features on ``native``, beside SCIP on the perspective form."""

from functools import partial
from typing import Any

import numpy as np

import socp_margin as sm
from benchmarks.datasets import cancer, public_file
from benchmarks.measure import duration, table, timed

TIME_LIMIT = 20.0
# Each case is a table, both its rates, and the number of features.
CASES = [("cancer", 0.35, 3), ("cancer", 0.35, 5), ("ionosphere", 0.6, 4), ("sonar", 0.75, 4)]


def standardised(name: str) -> tuple[Any, Any] | None:
    """The table without its constant columns, or None if it is not in the folder DATA."""
    import pandas as pd

    if name == "cancer":
        X, y = cancer()
    elif path := public_file(f"{name}.csv"):
        frame = pd.read_csv(path)
        X, y = frame.iloc[:, :-1].to_numpy(float), pd.factorize(frame.iloc[:, -1])[0]
    else:
        return None
    X = X[:, X.std(axis=0) > 0]
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def native(X: Any, y: Any, rate: float, k: int) -> sm.Solution:
    return sm.solve(sm.MarginProblem.from_data(X, y, rate, rate, max_features=k), "native")


def by_scip(problem: sm.MarginProblem, k: int, largest: float) -> Any:
    """SCIP's model of the perspective form, solved at its default tolerances."""
    from pyscipopt import Model, quicksum

    model = Model()
    model.hideOutput()
    w = [model.addVar(lb=-largest, ub=largest) for _ in range(problem.n_features)]
    chosen = [model.addVar(vtype="B") for _ in w]
    model.addCons(quicksum(chosen) <= k)
    for weight, z in zip(w, chosen, strict=True):
        model.addCons(weight * weight <= model.addVar(obj=1.0) * z)
        model.addCons(weight <= largest * z)
        model.addCons(weight >= -largest * z)

    def score(vector: Any) -> Any:
        return quicksum(value * weight for value, weight in zip(vector.tolist(), w, strict=True))

    b = model.addVar(lb=None)
    sides = zip((1, -1), (problem.positive, problem.negative), problem.kappas, strict=True)
    for sign, moments, kappa in sides:
        head, tail = model.addVar(), [model.addVar(lb=None) for _ in moments.factor.T]
        model.addCons(head == sign * (score(moments.mean) - b) - 1)
        for entry, column in zip(tail, moments.factor.T, strict=True):
            model.addCons(entry == score(kappa * column))
        model.addCons(quicksum(entry * entry for entry in tail) <= head * head)
    model.setParam("limits/time", TIME_LIMIT)
    model.optimize()
    return model


def main() -> None:
    rows = []
    for name, rate, k in CASES:
        if (data := standardised(name)) is None:
            continue
        seconds, ours = timed(partial(native, *data, rate, k))
        theirs = by_scip(ours.problem, k, largest=2 * ours.t)
        assert ours.status == "optimal"
        finished = theirs.getStatus() == "optimal"
        assert not finished or np.isclose(theirs.getObjVal(), ours.t**2, rtol=1e-3)
        over = "" if finished else "over "
        rows.append(
            [
                f"{name}, {k} of {ours.problem.n_features}",
                f"{ours.t:.6f}",
                ours.iterations,
                duration(seconds),
                over + duration(theirs.getSolvingTime()),
                f"{over}{theirs.getSolvingTime() / seconds:.0f}×",
            ]
        )
    table("The best few features", ["Features", "t", "Nodes", "`native`", "SCIP", "Faster"], rows)
