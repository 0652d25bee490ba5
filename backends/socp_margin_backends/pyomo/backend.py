"""Solve a conic program by building its Pyomo model and handing that to a Pyomo solver."""

import io
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.log import LoggingIntercept

from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.backend import limit_settings
from socp_margin_backends import clarabel_options
from socp_margin_backends.pyomo import plugin
from socp_margin_backends.pyomo.emitter import emit_model

# Pyomo keeps global state: stale flags, loggers and captured output.
_lock = threading.Lock()

_CONDITION = pyo.TerminationCondition
_TERMINATIONS = {
    _CONDITION.infeasible: Termination.INFEASIBLE,
    _CONDITION.unbounded: Termination.UNBOUNDED,
    _CONDITION.maxIterations: Termination.LIMIT,
    _CONDITION.maxTimeLimit: Termination.LIMIT,
    _CONDITION.maxEvaluations: Termination.LIMIT,
}


@dataclass(frozen=True)
class _Solver:
    """One solver's vocabulary. A ``time_limit`` of "" means Pyomo's own ``timelimit``."""

    form: str = "squared"
    tolerances: tuple[str, ...] = ()
    finest: float = 0.0
    gap: str | None = None  # branch and bound never closes a gap of 0 on a cone
    max_iter: str | None = None
    time_limit: str = ""
    package: str | None = None


_NONLINEAR = _Solver("sqrt")

# By the start of Pyomo's name for the solver.
_SOLVERS = {
    plugin.NAME: _Solver(
        tolerances=clarabel_options.TOLERANCES,
        max_iter=clarabel_options.MAX_ITER,
        package="clarabel",
    ),
    "scip_": _Solver(
        tolerances=("numerics/feastol",), finest=1e-8, gap="limits/gap", package="pyscipopt"
    ),
    "ipopt": _Solver("sqrt", ("tol",), max_iter="max_iter", time_limit="max_cpu_time"),
    **dict.fromkeys(["appsi_ipopt", "cyipopt", "bonmin", "conopt", "knitro"], _NONLINEAR),
    **dict.fromkeys(["loqo", "minos", "snopt"], _NONLINEAR),
}


class PyomoBackend(Backend):
    """A Pyomo solver as a backend. It gets the form of the cones that suits it."""

    def __init__(self, solver: str) -> None:
        plugin.register()
        self._name = solver
        known = (entry for start, entry in _SOLVERS.items() if solver.startswith(start))
        self._solver = next(known, _Solver())
        self.packages = ("pyomo", self._solver.package or solver)

    def unavailable(self) -> str | None:
        with _lock, LoggingIntercept(io.StringIO(), "pyomo"):
            if pyo.SolverFactory(self._name).available(exception_flag=False):
                return None
        if self._name.startswith("scip"):
            return "SCIP was not found. Use pyomo:scip_direct after: pip install pyscipopt"
        if package := self._solver.package:
            return f"{package} is not installed. Install it with: pip install {package}"
        return (
            f"Pyomo finds no solver {self._name!r}. Install it and put it on the PATH; "
            "`pyomo help --solvers` lists the names."
        )

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        known = self._solver
        settings = {
            **dict.fromkeys(known.tolerances, max(options.inner_tol, known.finest)),
            **({known.gap: options.tol} if known.gap else {}),
            **limit_settings(options, self._name, known.max_iter, known.time_limit),
            **options.extra,
        }
        arguments: dict[str, Any] = {"tee": bool(settings.pop("verbose", False))}
        if "" in settings:
            arguments["timelimit"] = settings.pop("")
        with _lock, LoggingIntercept(io.StringIO(), "pyomo"):
            emitted = emit_model(program, known.form)
            solver = pyo.SolverFactory(self._name)
            results = solver.solve(
                emitted.block, load_solutions=False, options=settings, **arguments
            )
            values = {}
            if len(results.solution):
                # Pyomo refuses to load after an error, but the check is the judge of that.
                results.solver.status = pyo.SolverStatus.ok
                emitted.block.solutions.load_from(results)
                values = {
                    name: np.array([entry.value or 0.0 for entry in entries], dtype=float)
                    for name, entries in emitted.variables.items()
                }
        condition = results.solver.termination_condition
        otherwise = Termination.CONVERGED if values else Termination.FAILED
        message = results.solver.message
        return RawResult(
            _TERMINATIONS.get(condition, otherwise),
            values,
            message if isinstance(message, str) else str(condition),
            getattr(results.solver, "iterations", None),
        )
