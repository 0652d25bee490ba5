"""A ``cvxpy.Problem`` as a program, and the answer back in it by CVXPY's conventions."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np
from cvxpy.problems.problem import SolverStats

from socp_margin._util.types import Array
from socp_margin.conic.check import ABSOLUTE_BELOW
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.status import Status
from socp_margin.models.base import Reading
from socp_margin.notes import warn
from socp_margin_backends.cvxpy.reader.compiled import Compiled, keeping_values, labels_of

_STATUSES = {
    Status.OPTIMAL: cp.OPTIMAL,
    Status.INFEASIBLE: cp.INFEASIBLE,
    Status.UNBOUNDED: cp.UNBOUNDED,
    Status.FEASIBLE: cp.OPTIMAL_INACCURATE,
    Status.INACCURATE: cp.OPTIMAL_INACCURATE,
    Status.LIMIT: cp.USER_LIMIT,
    Status.FAILED: cp.SOLVER_ERROR,
}

# Compiling is most of the work for a small model, so it is kept for as long as the model lives.
_compiled: "WeakKeyDictionary[Any, Compiled]" = WeakKeyDictionary()


def read(model: Any) -> Reading:
    """Read a model, with the compilation of an earlier reading if that still holds."""
    compiled = _compiled.get(model)
    if compiled is None or not compiled.reusable or compiled.labels != labels_of(model):
        compiled = _compiled[model] = Compiled(model)
    return _CvxpyReading(model, compiled)


class _CvxpyReading(Reading):
    def __init__(self, model: Any, compiled: Compiled) -> None:
        self._model = model
        self._compiled = compiled
        self._form = compiled.form()
        self.program = self._form.program()

    @cached_property
    def constraints(self) -> Mapping[str, Sequence[str]]:  # type: ignore[override]
        return self._compiled.layout.blocks_by_constraint

    def broken(self, answer: ProgramSolution, tol: float) -> dict[str, float]:
        x = self._form.point(answer.values)
        assert x is not None
        values = self._compiled.solution(cp.OPTIMAL, x, None).primal_vars
        variables = self._model.variables()
        # An atom is NaN just outside its domain, which the cones have verified. So NaN passes.
        with keeping_values(variables), np.errstate(all="ignore"):
            for variable in variables:
                variable.save_value(values[variable.id])
            moved = self._is_moved(answer.values, values)
            return self._broken_constraints(x, tol, moved) | self._broken_objective(answer, x, tol)

    def _is_moved(self, solved: Mapping[str, Any], loaded: Mapping[int, Any]) -> bool:
        """Whether CVXPY has moved the point into its variables' bounds."""
        return any(
            not np.array_equal(np.ravel(loaded[variable.id], "F"), np.ravel(solved[name]))
            for name, variable in self._compiled.variables.items()
            if name in solved and variable.num_attributes
        )

    def _broken_constraints(self, x: Array, tol: float, moved: bool) -> dict[str, float]:
        # The check has seen each affine constraint as it was written, unless the point has moved.
        doubted = {
            name: constraint
            for name, constraint in self._compiled.constraints.items()
            if constraint.size and (moved or not all(side.is_affine() for side in constraint.args))
        }
        if not doubted:
            return {}
        units, broken = self._units(x), {}
        for name, constraint in doubted.items():
            rows = self._compiled.layout.rows[constraint.id]
            violations = np.ravel(constraint.residual, order="F")
            # A cone has one violation for all its rows.
            unit = units[rows.start : rows.stop].reshape(len(violations), -1).max(axis=1)
            if (violations > tol * unit).any():
                broken[name] = float(np.nanmax(violations))
        return broken

    def _broken_objective(self, answer: ProgramSolution, x: Array, tol: float) -> dict[str, float]:
        """How much worse the objective is than the program's, which only bounds its atoms."""
        objective = self._model.objective
        if answer.status != Status.OPTIMAL or objective.expr.is_affine():
            return {}
        excess = self._form.sense * (np.asarray(objective.value).item() - answer.objective)
        unit = max(abs(answer.objective), float(np.abs(self._form.c) @ np.abs(x)), 1.0)
        return {"objective": excess} if excess > tol * unit else {}

    def _units(self, x: Array) -> Array:
        """The size of each row's terms, with a floor for those that vanish."""
        form = self._form
        sizes = abs(form.G) @ np.abs(x) + np.abs(form.h)
        return np.asarray(np.maximum(sizes, np.where(form.h != 0, ABSOLUTE_BELOW, 1.0)))

    # CVXPY has no public way to forget a result, or to record one that has no point.

    def load(self, answer: ProgramSolution) -> None:
        model, status = self._model, _status(answer)
        stats = SolverStats(
            solver_name=answer.backend,
            solve_time=answer.seconds if answer.solver_seconds is None else answer.solver_seconds,
            num_iters=answer.iterations,
        )
        model._solver_stats = stats  # noqa: SLF001
        if answer.status == Status.LIMIT or status == cp.SOLVER_ERROR:
            model._status = status  # noqa: SLF001
            return
        x = self._form.point(answer.values) if status in cp.settings.SOLUTION_PRESENT else None
        z = self._form.multipliers(answer.duals) if answer.duals else None
        solution = self._compiled.solution(status, x, z)
        solution.opt_val = answer.objective
        if answer.status == Status.UNVERIFIED:
            solution.opt_val = self._form.sense * (
                np.inf if answer.claim == "infeasible" else -np.inf
            )
        solution.attr = {
            cp.settings.SOLVE_TIME: stats.solve_time,
            cp.settings.NUM_ITERS: stats.num_iters,
        }
        model.unpack(solution)
        if answer.status == Status.INACCURATE:
            warn(f"The model's values are not verified. {answer.message}")

    def clear(self) -> None:
        _clear(self._model)


def _status(answer: ProgramSolution) -> str:
    """CVXPY's word for the answer. Its "inaccurate" marks what was claimed and not verified."""
    if answer.status == Status.UNVERIFIED:
        infeasible = answer.claim == "infeasible"
        return str(cp.INFEASIBLE_INACCURATE if infeasible else cp.UNBOUNDED_INACCURATE)
    if answer.status == Status.FEASIBLE and answer.claim == "limit":
        return str(cp.USER_LIMIT)
    if answer.status == Status.INACCURATE and not answer.values:
        return str(cp.SOLVER_ERROR)
    return str(_STATUSES[answer.status])


def clear_unread(model: Any) -> None:
    """Clear a model that could be read once and now cannot, as its result is for other data."""
    if model in _compiled:
        _clear(model)


def _clear(model: Any) -> None:
    model._clear_solution()  # noqa: SLF001
    model._solver_stats = None  # noqa: SLF001
