"""Solve a conic program by building its Pyomo model and handing that to a Pyomo solver."""

import io
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.log import LoggingIntercept
from pyomo.contrib.solver.common.results import legacy_termination_condition_map
from pyomo.solvers.plugins.solvers.persistent_solver import PersistentSolver

from socp_margin._util.types import Array
from socp_margin._util.versions import versions
from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.backend import limit_settings
from socp_margin_backends.pyomo import plugin
from socp_margin_backends.pyomo.emitter import Emitted, emit_model
from socp_margin_backends.pyomo.solvers import vocabulary_of

# Pyomo keeps global state: stale flags, loggers and captured output.
_lock = threading.Lock()

_MOMENT = 1e-6  # seconds: some solvers refuse a time limit of 0

_CONDITION = pyo.TerminationCondition
_TERMINATIONS = {
    _CONDITION.infeasible: Termination.INFEASIBLE,
    _CONDITION.unbounded: Termination.UNBOUNDED,
    _CONDITION.maxIterations: Termination.LIMIT,
    _CONDITION.maxTimeLimit: Termination.LIMIT,
    _CONDITION.maxEvaluations: Termination.LIMIT,
}
# Under these claims the values would have to be a ray, and Pyomo passes none on.
_WITHOUT_A_POINT = (_CONDITION.unbounded, _CONDITION.infeasibleOrUnbounded)


class PyomoBackend(Backend):
    """A Pyomo solver as a backend. It gets the form of the cones that suits it."""

    def __init__(self, solver: str) -> None:
        plugin.register()
        self._name = solver
        self._solver = known = vocabulary_of(solver)
        self._called = False
        self.packages = ("pyomo", known.package or solver)

    def unavailable(self) -> str | None:
        with _lock, LoggingIntercept(io.StringIO(), "pyomo"):
            if (solver := pyo.SolverFactory(self._name)).available(exception_flag=False):
                self._note_version(solver)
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
        started = time.perf_counter()
        with _lock, LoggingIntercept(io.StringIO(), "pyomo"):
            emitted = emit_model(program, self._solver.form)
            if options.time_limit is not None:  # building a large model takes seconds
                left = options.time_limit - (time.perf_counter() - started)
                options = replace(options, time_limit=max(left, _MOMENT))
            settings = self._settings(options)
            tee = bool(settings.pop("verbose", False))
            if self._name == plugin.NAME:
                return _solve_with_plugin(emitted, settings, tee)
            if self._solver.duals:
                emitted.block.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
            return _solve_with(pyo.SolverFactory(self._name), emitted, settings, tee)

    def _note_version(self, solver: Any) -> None:
        """A solver that pip did not install has to be asked for its version."""
        if self._solver.package not in versions(self.packages):
            with suppress(Exception):  # not every interface can tell, and each fails in its own way
                self.packages = "pyomo", f"{self._name}=={'.'.join(map(str, solver.version()))}"

    def _settings(self, options: Options) -> dict[str, Any]:
        known = self._solver
        # Only the first call shows the user's own tol. Later ones tighten it.
        if not (known.tolerances or self._called) and options.tol != self.default_tol:
            warnings.warn(
                f"tol cannot be passed on to {self._name}, although the answer is checked to it. "
                "Pass a tolerance of the solver's own by name.",
                stacklevel=2,
            )
        self._called = True
        return {
            **dict(known.always),
            **dict.fromkeys(known.tolerances, min(max(options.inner_tol, known.finest), 1e-2)),
            **({known.gap: options.tol} if known.gap else {}),
            **limit_settings(options, self._name, known.max_iter, known.time_limit),
            **options.extra,
        }


def _solve_with_plugin(emitted: Emitted, settings: dict[str, Any], tee: bool) -> RawResult:
    solver = plugin.UncheckedSolver(
        solver_options=settings, tee=tee, raise_exception_on_nonoptimal_result=False
    )
    results = solver.solve(emitted.block)
    condition = legacy_termination_condition_map[results.termination_condition]
    otherwise = Termination.CONVERGED if condition == _CONDITION.optimal else Termination.FAILED
    loader, values, duals = results.solution_loader, {}, {}
    if loader.get_number_of_solutions():
        duals = emitted.duals(loader.get_duals())
        if condition != _CONDITION.infeasible:
            values = _values(emitted, loader.get_vars().get)
    return RawResult(
        _TERMINATIONS.get(condition, otherwise),
        values,
        results.extra_info.clarabel_status,
        results.extra_info.iteration_count,
        duals,
        solver_seconds=results.timing_info.clarabel_time,
    )


def _solve_with(solver: Any, emitted: Emitted, settings: dict[str, Any], tee: bool) -> RawResult:
    limit = {"timelimit": settings.pop("")} if "" in settings else {}
    if isinstance(solver, PersistentSolver):
        solver.set_instance(emitted.block)
    results = solver.solve(emitted.block, load_solutions=False, options=settings, tee=tee, **limit)
    condition, values, duals = results.solver.termination_condition, {}, {}
    if len(results.solution) and condition not in _WITHOUT_A_POINT:
        # Pyomo refuses to load after an error, but the check is the judge of that.
        results.solver.status = pyo.SolverStatus.ok
        emitted.block.solutions.load_from(results)
        values = _values(emitted, lambda entry: entry.value)
        if rates := getattr(emitted.block, "dual", None):
            duals = emitted.duals(rates)
    message = results.solver.message
    return RawResult(
        _TERMINATIONS.get(condition, Termination.CONVERGED if values else Termination.FAILED),
        values,
        message if isinstance(message, str) else str(condition),
        getattr(results.solver, "iterations", None),
        duals,
        solver_seconds=_solver_seconds(results),
    )


def _solver_seconds(results: Any) -> float | None:
    """The solver's own time, which each of Pyomo's interfaces keeps in another place."""
    times = [getattr(results.solver, name, None) for name in ("wallclock_time", "time")]
    times.append(getattr(results, "timing_info", {}).get("scip_time"))
    return next((seconds for seconds in times if isinstance(seconds, float)), None)


def _values(emitted: Emitted, value_of: Callable[[Any], float | None]) -> dict[str, Array]:
    """No solver sets a variable that appears nowhere, and 0 will do for it."""
    return {
        name: np.array([value_of(entry) or 0.0 for entry in entries], dtype=float)
        for name, entries in emitted.variables.items()
    }
