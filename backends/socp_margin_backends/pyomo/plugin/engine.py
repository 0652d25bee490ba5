"""Hand a model's reading to Clarabel, and translate its answer back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import clarabel
import numpy as np
from pyomo.common.collections import ComponentMap
from scipy import sparse

from socp_margin.errors import InputError
from socp_margin_backends.pyomo.plugin.reader import Reading

_REGULARISATION = "static_regularization_constant"
_BREAKDOWNS = (
    "NumericalError",
    "InsufficientProgress",
    "AlmostPrimalInfeasible",
    "AlmostDualInfeasible",
)


@dataclass(frozen=True)
class Answer:
    """Clarabel's status, and its last iterate in the model's terms.

    A multiplier is the objective's rate of change with a constraint's or variable's bound.
    """

    status: str
    iterations: int
    log: str
    objective: float
    bound: float
    values: Mapping[Any, float]
    multipliers: Mapping[Any, float]


def run(reading: Reading, options: Mapping[str, Any]) -> Answer:
    """Solve, with ``options`` under Clarabel's own names."""
    sides = [*reading.zero, *reading.nonnegative, *reading.cones]
    rows = [row for side in sides for row in side.rows]
    n = len(reading.variables) or 1
    columns = [j for row in rows for j in row.terms]
    entries = [-value for row in rows for value in row.terms.values()]
    starts = np.cumsum([0] + [len(row.terms) for row in rows])
    A = sparse.csr_matrix((entries, columns, starts), shape=(len(rows), n), dtype=float).tocsc()
    b = np.array([row.constant for row in rows], dtype=float)
    cones = [
        clarabel.ZeroConeT(len(reading.zero)),
        clarabel.NonnegativeConeT(len(reading.nonnegative)),
    ]
    cones += [clarabel.SecondOrderConeT(len(side.rows)) for side in reading.cones]

    objective = reading.objective
    P, q = sparse.dok_matrix((n, n)), np.zeros(n)
    for (i, j), value in objective.products.items():
        P[i, j] = 2 * value if i == j else value
    q[list(objective.linear.terms)] = list(objective.linear.terms.values())

    solution, log, iterations = _solve(P.tocsc(), q, A, b, cones, options)
    status = str(solution.status)
    if status == "DualInfeasible":
        # A ray of descent means "unbounded" only if there is a feasible point to start from.
        feasibility = str(_solve(0 * P.tocsc(), 0 * q, A, b, cones, options)[0].status)
        status = {"Solved": "Unbounded", "PrimalInfeasible": feasibility}.get(feasibility, status)

    multipliers = ComponentMap()
    z, s, start = solution.z, solution.s, 0
    for side in sides:
        rate = z[start] / max(2 * s[start], 1e-300) if side.squared else z[start]
        multipliers[side.owner] = (
            multipliers.get(side.owner, 0.0) + reading.sense * side.sign * rate
        )
        start += len(side.rows)
    return Answer(
        status,
        iterations,
        log,
        objective=reading.sense * (solution.obj_val + objective.linear.constant),
        bound=reading.sense * (solution.obj_val_dual + objective.linear.constant),
        values=ComponentMap(zip(reading.variables, solution.x, strict=False)),
        multipliers=multipliers,
    )


def _solve(
    P: Any, q: Any, A: Any, b: Any, cones: Any, options: Mapping[str, Any]
) -> tuple[Any, str, int]:
    """Clarabel's solution, its log, and the iterations spent."""
    settings = clarabel.DefaultSettings()
    for name, value in options.items():
        try:
            setattr(settings, name, value)
        except (AttributeError, TypeError, OverflowError) as error:
            raise InputError(
                f"Clarabel rejected the option {name}={value!r}: {error}. Check its name and "
                "value in Clarabel's documentation."
            ) from error
    solver = clarabel.DefaultSolver(P, q, A, b, cones, settings)
    solver.print_to_buffer()
    solution, log = solver.solve(), solver.get_print_buffer()
    if str(solution.status) in _BREAKDOWNS and _REGULARISATION not in options:
        # Clarabel can break down a step short of proving infeasibility. Regularising helps.
        left = {
            "max_iter": settings.max_iter - solution.iterations,
            "time_limit": max(settings.time_limit - solution.solve_time, 0.0),
        }
        solution, more, spent = _solve(
            P, q, A, b, cones, {**options, **left, _REGULARISATION: 1e-6}
        )
        return solution, log + more, settings.max_iter - left["max_iter"] + spent
    return solution, log, solution.iterations
