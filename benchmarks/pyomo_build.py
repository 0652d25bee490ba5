"""Building the Pyomo model, beside a careful hand-written one."""

import gc
from functools import partial
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression

import socp_margin as sm
from benchmarks.measure import duration, table, timed
from benchmarks.peers import Instance


def by_hand(instance: Instance) -> Any:
    """Auxiliary variables, LinearExpression, Python floats, and no term for a zero."""
    n = len(instance.means[0])
    m = pyo.ConcreteModel()
    m.t, m.w, m.b = pyo.Var(bounds=(0, None)), pyo.Var(range(n)), pyo.Var()
    m.r, m.u = pyo.Var(range(2), bounds=(0, None)), pyo.Var(range(2), range(n))
    m.rows = pyo.ConstraintList()
    w = list(m.w.values())
    for i, sign in enumerate((1, -1)):
        score = LinearExpression(linear_coefs=instance.means[i].tolist(), linear_vars=w)
        m.rows.add(m.r[i] == sign * (score - m.b) - 1)
        for j, row in enumerate(instance.kappas[i] * instance.factors[i].T):
            m.rows.add(
                m.u[i, j] == LinearExpression(linear_coefs=row[j:].tolist(), linear_vars=w[j:])
            )
        m.rows.add(pyo.quicksum(m.u[i, j] ** 2 for j in range(n)) <= m.r[i] ** 2)
    m.rows.add(pyo.quicksum(entry**2 for entry in w) <= m.t**2)
    m.objective = pyo.Objective(expr=m.t)
    return m


def after_collecting(*arguments: Any) -> tuple[Any, ...]:
    gc.collect()
    return arguments


def main() -> None:
    rows = []
    for n in (200, 400, 800):
        instance = Instance.planted(n, 1e2)
        ours = timed(sm.to_pyomo, partial(after_collecting, *instance.problem()), budget=3)[0]
        theirs = timed(by_hand, partial(after_collecting, instance), budget=3)[0]
        nonzeros = sum(map(np.count_nonzero, instance.factors))
        each = f"{1e6 * ours / nonzeros:.2f} µs"
        rows.append(
            [n, f"{nonzeros:,}", duration(ours), duration(theirs), f"{ours / theirs:.2f}×", each]
        )
    header = ["features", "non-zeros", "ours", "by hand", "ratio", "ours per non-zero"]
    table("Building the Pyomo model", header, rows)
