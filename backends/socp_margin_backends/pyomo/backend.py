"""Solve a conic program by building its Pyomo model and handing that to a Pyomo solver."""

import io
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.log import LoggingIntercept
from pyomo.contrib.solver.common.results import legacy_termination_condition_map
from pyomo.contrib.solver.common.util import NoDualsError
from pyomo.solvers.plugins.solvers.persistent_solver import PersistentSolver

from socp_margin._util.types import Array
from socp_margin._util.versions import versions
from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.backend import limit_settings
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.standard import StandardForm
from socp_margin_backends import integer_solvers
from socp_margin_backends.pyomo import plugin
from socp_margin_backends.pyomo.emitter import EmittedBlock, emit_model
from socp_margin_backends.pyomo.solvers import PYOMO_TIME_LIMIT, traits_of

# Pyomo keeps global state: stale flags, loggers and captured output.
_lock = threading.Lock()

# Some solvers refuse a time limit of 0, so one that has run out is passed on as this many seconds.
_NO_TIME_LEFT = 1e-6
# A solver's own tolerance is never set looser than this, which is the most that Gurobi accepts.
_LOOSEST_TOLERANCE = 1e-2
# SCIP's infinity is the smallest that any of the solvers has.
_INFINITE = 1e20

_Condition = pyo.TerminationCondition
_TERMINATIONS = {
    _Condition.infeasible: Termination.INFEASIBLE,
    _Condition.unbounded: Termination.UNBOUNDED,
    _Condition.maxIterations: Termination.LIMIT,
    _Condition.maxTimeLimit: Termination.LIMIT,
    _Condition.resourceInterrupt: Termination.LIMIT,
    _Condition.maxEvaluations: Termination.LIMIT,
}
# Under these claims the values would have to be a ray, and Pyomo passes none on.
_WITHOUT_A_POINT = (_Condition.unbounded, _Condition.infeasibleOrUnbounded)


class PyomoBackend(Backend):
    """A Pyomo solver as a backend. It gets the form of the cones that suits it."""

    takes = frozenset({Capability.SQUARES})

    def __init__(self, solver: str) -> None:
        plugin.register()
        self._name = solver
        self._solver = traits_of(solver)
        if self._solver.integers:
            self.takes |= {Capability.INTEGERS}
        self.ignores_tol = not self._solver.tolerances
        self.packages = ("pyomo", self._solver.package or solver)

    def unavailable(self) -> str | None:
        with _lock, LoggingIntercept(io.StringIO(), "pyomo"):
            solver = pyo.SolverFactory(self._name)
            if solver.available(exception_flag=False):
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

    def unsupported(self, program: ConicProgram) -> str | None:
        if self._solver.without_cones and len(StandardForm.of(program).cones.sizes):
            return self._solver.without_cones
        if self._solver.linear and program.has_integers:
            return integer_solvers.why_not_linear(program)
        return None

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        started = time.perf_counter()
        raw = self._solve(program, options, started)
        if program.has_integers and raw.solver_status == str(_Condition.infeasibleOrUnbounded):
            left = integer_solvers.with_time_left(options, started)
            claim = integer_solvers.infeasible_or_unbounded(self, program, left)
            return replace(raw, termination=claim, bound=None)
        return raw if program.has_integers else replace(raw, bound=None)

    def _solve(self, program: ConicProgram, options: Options, started: float) -> RawResult:
        with _lock, LoggingIntercept(io.StringIO(), "pyomo"):
            emitted = emit_model(program, self._solver.form)
            if options.time_limit is not None:  # Building a large model takes seconds.
                left = options.time_limit - (time.perf_counter() - started)
                options = replace(options, time_limit=max(left, _NO_TIME_LEFT))
            settings = self._settings(options, integers=program.has_integers)
            tee = bool(settings.pop("verbose", False))
            if self._name == plugin.NAME:
                return _solve_with_plugin(emitted, settings, tee)
            if self._solver.gives_duals and not program.has_integers:
                emitted.block.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
            return _solve_with(pyo.SolverFactory(self._name), emitted, settings, tee)

    def _note_version(self, solver: Any) -> None:
        """A solver that pip did not install has to be asked for its version."""
        if self._solver.package in versions(self.packages):
            return
        with suppress(Exception):  # Not every interface can tell, and each fails in its own way.
            version = ".".join(map(str, solver.version()))
            self.packages = ("pyomo", f"{self._name}=={version}")

    def _settings(self, options: Options, *, integers: bool) -> dict[str, Any]:
        """The options under the solver's own names. The user's own take precedence."""
        traits = self._solver
        tolerance = min(max(options.inner_tol, traits.finest_tolerance), _LOOSEST_TOLERANCE)
        settings: dict[str, Any] = dict(traits.fixed_settings)
        settings |= dict.fromkeys(traits.tolerances, tolerance)
        if traits.gap:
            settings[traits.gap] = options.tol
        if traits.integer_gap and integers:
            settings[traits.integer_gap] = options.tol
        settings |= limit_settings(options, self._name, traits.max_iter, traits.time_limit)
        return settings | dict(options.extra)


def _solve_with_plugin(emitted: EmittedBlock, settings: dict[str, Any], tee: bool) -> RawResult:
    """Solve with our own plugin, which unlike the other solvers also passes on its rays."""
    solver = plugin.UncheckedSolver(
        solver_options=settings,
        tee=tee,
        load_solutions=False,
        raise_exception_on_nonoptimal_result=False,
    )
    results = solver.solve(emitted.block)
    condition = legacy_termination_condition_map[results.termination_condition]
    loader = results.solution_loader
    values, duals = {}, {}
    if loader.get_number_of_solutions():
        with suppress(NoDualsError):
            duals = emitted.duals(loader.get_duals())
        if condition != _Condition.infeasible:
            values = _values(emitted, loader.get_vars().get)
    return RawResult(
        termination=_termination(condition, converged=condition == _Condition.optimal),
        values=values,
        solver_status=results.extra_info.clarabel_status,
        iterations=results.extra_info.iteration_count,
        duals=duals,
        solver_seconds=results.timing_info.clarabel_time,
    )


def _solve_with(
    solver: Any, emitted: EmittedBlock, settings: dict[str, Any], tee: bool
) -> RawResult:
    arguments = {"load_solutions": False, "options": settings, "tee": tee}
    if PYOMO_TIME_LIMIT in settings:
        arguments["timelimit"] = settings.pop(PYOMO_TIME_LIMIT)
    if isinstance(solver, PersistentSolver):
        solver.set_instance(emitted.block)
    results = solver.solve(emitted.block, **arguments)
    condition = results.solver.termination_condition
    values, duals = {}, {}
    if len(results.solution) and condition not in _WITHOUT_A_POINT:
        # Pyomo refuses to load after an error, but the check is the judge of that.
        results.solver.status = pyo.SolverStatus.ok
        emitted.block.solutions.load_from(results)
        values = _values(emitted, lambda entry: entry.value)
        if rates := getattr(emitted.block, "dual", None):
            duals = emitted.duals(rates)
    message = results.solver.message
    return RawResult(
        termination=_termination(condition, converged=bool(values)),
        values=values,
        solver_status=message if isinstance(message, str) else str(condition),
        iterations=getattr(results.solver, "iterations", None),
        duals=duals,
        solver_seconds=_solver_seconds(results),
        bound=_bound(results),
    )


def _termination(condition: Any, *, converged: bool) -> Termination:
    """Our name for Pyomo's condition. ``converged`` decides where it is no ray and no limit."""
    return _TERMINATIONS.get(condition, Termination.CONVERGED if converged else Termination.FAILED)


def _bound(results: Any) -> float | None:
    """The solver's lower bound on the objective. Some write an infinite one as a huge number."""
    bound = results.problem.lower_bound
    return bound if isinstance(bound, float) and abs(bound) < _INFINITE else None


def _solver_seconds(results: Any) -> float | None:
    """The solver's own time, which each of Pyomo's interfaces keeps in another place."""
    times = [getattr(results.solver, name, None) for name in ("wallclock_time", "time")]
    times.append(getattr(results, "timing_info", {}).get("scip_time"))
    return next((seconds for seconds in times if isinstance(seconds, float)), None)


def _values(emitted: EmittedBlock, value_of: Callable[[Any], float | None]) -> dict[str, Array]:
    """Each variable's values. No solver sets one that appears nowhere, and 0 will do for it."""
    return {
        name: np.array([value_of(entry) or 0.0 for entry in entries], dtype=float)
        for name, entries in emitted.variables.items()
    }
