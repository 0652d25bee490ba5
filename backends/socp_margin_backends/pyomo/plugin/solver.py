"""Pyomo's solver interface around Clarabel."""

import datetime
import time
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import clarabel
import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap
from pyomo.contrib.solver.common.base import Availability, LegacySolverWrapper, SolverBase
from pyomo.contrib.solver.common.factory import SolverFactory
from pyomo.contrib.solver.common.results import Results, SolutionStatus, TerminationCondition
from pyomo.contrib.solver.common.solution_loader import SolutionLoader
from pyomo.contrib.solver.common.util import NoOptimalSolutionError, NoSolutionError
from pyomo.core.staleflag import StaleFlagManager

from socp_margin_backends.pyomo.plugin.engine import Answer, run
from socp_margin_backends.pyomo.plugin.reader import ParsedModel

NAME = "socp_margin_clarabel"

_TERMINATIONS = {
    "Solved": TerminationCondition.convergenceCriteriaSatisfied,
    "PrimalInfeasible": TerminationCondition.provenInfeasible,
    "Unbounded": TerminationCondition.unbounded,
    "DualInfeasible": TerminationCondition.infeasibleOrUnbounded,
    "MaxIterations": TerminationCondition.iterationLimit,
    "MaxTime": TerminationCondition.maxTimeLimit,
    "InsufficientProgress": TerminationCondition.minStepLength,
    "NumericalError": TerminationCondition.error,
    "Inaccurate": TerminationCondition.error,
}
_SOLUTIONS = {"Solved": SolutionStatus.optimal, "AlmostSolved": SolutionStatus.feasible}

# For a block, a variable to clear before each solve: it then has a value only once one is loaded.
witnesses: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


class ClarabelSolver(SolverBase):
    """A solver of linear and second-order cone constraints with a convex quadratic objective."""

    def available(self) -> Any:
        return Availability.FullLicense

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in clarabel.__version__.split(".") if part.isdigit())

    def solve(self, model: Any, **settings: Any) -> Any:
        started, timestamp = time.perf_counter(), datetime.datetime.now(datetime.UTC)
        config = self.config(value=settings, preserve_implicit=True)
        StaleFlagManager.mark_all_as_stale()
        for block in getattr(model, "block_data_objects", tuple)():
            if block in witnesses:
                witnesses[block].set_value(None)
        parsed = ParsedModel(model)
        options: dict[str, Any] = {"max_threads": config.threads} if config.threads else {}
        if config.time_limit is not None:
            options["time_limit"] = max(config.time_limit - (time.perf_counter() - started), 0.0)
        answer = run(parsed, options | config.solver_options.value())
        for stream in config.tee:
            stream.write(answer.log)

        results = self._latest = Results()
        results.solver_name, results.solver_version = NAME, self.version()
        results.solver_config, results.solver_log = config, answer.log
        results.termination_condition = _TERMINATIONS.get(
            answer.status, TerminationCondition.unknown
        )
        results.solution_status = _SOLUTIONS.get(answer.status, SolutionStatus.noSolution)
        results.extra_info.clarabel_status = answer.status
        results.extra_info.iteration_count = answer.iterations
        results.timing_info.start_timestamp = timestamp
        results.timing_info.wall_time = time.perf_counter() - started
        solved = answer.status in _SOLUTIONS
        results.solution_loader = _Loader(model, answer if solved else None)
        if solved:
            results.incumbent_objective, results.objective_bound = answer.objective, answer.bound
        if config.raise_exception_on_nonoptimal_result and answer.status != "Solved":
            raise NoOptimalSolutionError
        if solved and config.load_solutions:
            results.solution_loader.load_solution()
        return results


class _LegacySolver(LegacySolverWrapper, ClarabelSolver):
    """The same solver, for ``pyo.SolverFactory``."""

    def solve(self, model: Any, *arguments: Any, **settings: Any) -> Any:
        # Pyomo's wrapper would keep one call's time limit and options for all later calls.
        time_limit, options = self.config.time_limit, self.options.value()
        try:
            results = super().solve(model, *arguments, **settings)
        finally:
            self.config.time_limit = time_limit
            self.options.reset()
            self.options.set_value(options)
        results.solver.message = self._latest.extra_info.clarabel_status
        results.solver.iterations = self._latest.extra_info.iteration_count
        return results


class _Loader(SolutionLoader):
    def __init__(self, model: Any, answer: Answer | None) -> None:
        self._pyomo_model, self._answer = model, answer

    def get_number_of_solutions(self) -> int:
        return int(self._answer is not None)

    def get_vars(self, vars_to_load: Sequence[Any] | None = None) -> Any:
        values = self._solved().values
        return _select(values, list(values) if vars_to_load is None else vars_to_load)

    def get_reduced_costs(self, vars_to_load: Sequence[Any] | None = None) -> Any:
        multipliers = self._solved().multipliers
        return ComponentMap((v, multipliers.get(v, 0.0)) for v in self.get_vars(vars_to_load))

    def get_duals(self, cons_to_load: Sequence[Any] | None = None) -> dict[Any, float]:
        multipliers = self._solved().multipliers
        if cons_to_load is None:
            cons_to_load = list(
                self._pyomo_model.component_data_objects(pyo.Constraint, active=True)
            )
        return {constraint: multipliers.get(constraint, 0.0) for constraint in cons_to_load}

    def load_import_suffixes(self) -> None:
        if self._answer is None:
            self._collect_and_clear_import_suffixes()
        else:
            super().load_import_suffixes()

    def _solved(self) -> Answer:
        if self._answer is None:
            raise NoSolutionError
        return self._answer


def _select(values: Mapping[Any, float], wanted: Sequence[Any]) -> Any:
    return ComponentMap((key, values[key]) for key in wanted if key in values)


def register() -> None:
    """Make the solver known to both of Pyomo's solver factories."""
    if NAME not in SolverFactory:
        SolverFactory.register(NAME, doc="Clarabel, for second-order cones")(
            ClarabelSolver, _LegacySolver
        )
