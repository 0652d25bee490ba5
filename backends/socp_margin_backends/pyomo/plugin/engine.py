"""Hand a model's parsed to Clarabel, and translate its answer back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import clarabel
import numpy as np
from pyomo.common.collections import ComponentMap

from socp_margin.errors import InputError
from socp_margin_backends.pyomo.plugin.reader import ParsedModel
from socp_margin_backends.pyomo.plugin.standard import StandardForm

_REGULARISATION = "static_regularization_constant"
_REBALANCINGS = 3
# By default Clarabel calls a model infeasible when its feasible points are merely large.
_STRICT = {"tol_infeas_rel": 0.0}
_FINAL = ("Solved", "MaxIterations", "MaxTime")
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


def run(parsed: ParsedModel, options: Mapping[str, Any]) -> Answer:
    """Solve, with ``options`` under Clarabel's own names."""
    form, attempts = StandardForm(parsed), _Attempts(options)
    solution, status = attempts.settle(form)
    if status == "DualInfeasible":
        # A ray of descent means "unbounded" only if there is a feasible point to start from.
        form.P, form.q = 0 * form.P, 0 * form.q
        feasibility = attempts.settle(form)[1]
        status = {"Solved": "Unbounded", "PrimalInfeasible": feasibility}.get(feasibility, status)

    multipliers = ComponentMap()
    z, s = solution.z, solution.s
    for side, start in zip(form.sides, form.starts, strict=False):
        rate = z[start] / max(2 * s[start], 1e-300) if side.squared else z[start]
        multipliers[side.owner] = multipliers.get(side.owner, 0.0) + parsed.sense * side.sign * rate
    constant = parsed.objective.linear.constant
    return Answer(
        status,
        attempts.iterations,
        attempts.log,
        objective=parsed.sense * (solution.obj_val + constant),
        bound=parsed.sense * (solution.obj_val_dual + constant),
        values=ComponentMap(zip(parsed.variables, solution.x, strict=False)),
        multipliers=multipliers,
    )


class _Attempts:
    """Runs of Clarabel that share the user's limits and one log."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self.log, self.iterations, self._seconds = "", 0, 0.0

    def settle(self, form: StandardForm) -> tuple[Any, str]:
        """The most trustworthy solution, and its status."""
        first = solution, status = self._checked(form, {})
        for _ in range(_REBALANCINGS):
            dual = "PrimalInfeasible" in status
            point = np.array(solution.z if dual else solution.s)
            if status in _FINAL or not form.rebalance(point, dual=dual):
                break
            solution, status = self._checked(form, _STRICT)
        # Only a point that passed the check overturns a proof.
        proved = first[1] in ("PrimalInfeasible", "DualInfeasible")
        return first if proved and status != "Solved" else (solution, status)

    def _checked(self, form: StandardForm, extra: Mapping[str, Any]) -> tuple[Any, str]:
        solution, settings = self._run(form, extra)
        if str(solution.status) in _BREAKDOWNS and _REGULARISATION not in self._options:
            # Clarabel can break down a step short of proving infeasibility. Regularising helps.
            solution, settings = self._run(form, {**extra, _REGULARISATION: 1e-6})
        # Clarabel measures residuals against the largest number anywhere, which can hide a row.
        tolerances = {
            "Solved": max(100 * settings.tol_feas, 1e-6),
            "AlmostSolved": settings.reduced_tol_feas,
        }
        tol = tolerances.get(status := str(solution.status))
        trusted = tol is None or form.satisfied(np.array(solution.x), tol)
        return solution, status if trusted else "Inaccurate"

    def _run(self, form: StandardForm, extra: Mapping[str, Any]) -> tuple[Any, Any]:
        settings = clarabel.DefaultSettings()
        try:
            for name, value in {**extra, **self._options}.items():
                setattr(settings, name, min(value, 2**31) if name == "max_iter" else value)
            if "max_iter" in self._options:
                settings.max_iter = max(settings.max_iter - self.iterations, 0)
            settings.time_limit = max(settings.time_limit - self._seconds, 0.0)
            solver = clarabel.DefaultSolver(
                form.P, form.q, *form.constraints(), form.cones, settings
            )
        except Exception as error:  # a bad value raises a bare Exception
            if not self._options:
                raise
            raise InputError(
                f"Clarabel rejected the options {dict(self._options)}: {error}. Check their names "
                "and values in Clarabel's documentation."
            ) from error
        solver.print_to_buffer()
        solution = solver.solve()
        self.log += solver.get_print_buffer()
        self._seconds += solution.solve_time
        self.iterations += solution.iterations
        return solution, settings
