"""Pyomo's solver interface around Clarabel."""

import datetime
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import clarabel
from pyomo.common.timing import HierarchicalTimer
from pyomo.contrib.solver.common.base import Availability, LegacySolverWrapper, SolverBase
from pyomo.contrib.solver.common.factory import SolverFactory
from pyomo.contrib.solver.common.results import Results, SolutionStatus
from pyomo.contrib.solver.common.util import NoOptimalSolutionError
from pyomo.core.base.block import BlockData
from pyomo.core.staleflag import StaleFlagManager

from socp_margin_backends.pyomo.plugin.loader import Loader
from socp_margin_backends.pyomo.plugin.reader import ParsedModel
from socp_margin_backends.pyomo.plugin.solving import OPTIMAL, solve_checked

NAME = "socp_margin_clarabel"

# For a block, a variable to clear before each solve: it then has a value only once one is loaded.
witnesses: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


class ClarabelSolver(SolverBase):
    """A solver of second-order cone constraints, with squares and norms in the objective."""

    def available(self) -> Any:
        return Availability.FullLicense

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in clarabel.__version__.split(".") if part.isdigit())

    def solve(self, model: Any, **settings: Any) -> Any:
        started, timestamp = time.perf_counter(), datetime.datetime.now(datetime.UTC)
        config = self.config(value=settings, preserve_implicit=True)
        timer = config.timer or HierarchicalTimer()
        StaleFlagManager.mark_all_as_stale()
        for block in model.block_data_objects() if isinstance(model, BlockData) else ():
            if block in witnesses:
                witnesses[block].set_value(None)
        with _timed(timer, "read"):
            parsed = ParsedModel(model)
        options: dict[str, Any] = {"max_threads": config.threads} if config.threads else {}
        if config.time_limit is not None:
            options["time_limit"] = max(config.time_limit - (time.perf_counter() - started), 0.0)
        with _timed(timer, "solve and check"):
            answer = solve_checked(parsed, options | config.solver_options.value())
        for stream in config.tee:
            stream.write(answer.log)

        results = self._latest = Results()
        results.solver_name, results.solver_version = NAME, self.version()
        results.solver_config, results.solver_log = config, answer.log
        results.termination_condition = answer.condition
        if answer.objective is not None:
            optimal = answer.condition == OPTIMAL
            results.solution_status = SolutionStatus.optimal if optimal else SolutionStatus.feasible
        results.incumbent_objective, results.objective_bound = answer.objective, answer.bound
        results.extra_info.clarabel_status = answer.words
        results.extra_info.iteration_count = answer.iterations
        results.timing_info.start_timestamp, results.timing_info.timer = timestamp, timer
        results.timing_info.clarabel_time = answer.seconds
        results.timing_info.wall_time = time.perf_counter() - started
        results.solution_loader = Loader(model, answer)
        if config.raise_exception_on_nonoptimal_result and answer.condition != OPTIMAL:
            raise NoOptimalSolutionError
        if answer.objective is not None and config.load_solutions:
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
        del results.timing_info["timer"]
        return results


@contextmanager
def _timed(timer: Any, step: str) -> Iterator[None]:
    timer.start(step)
    try:
        yield
    finally:
        timer.stop(step)


def register() -> None:
    """Make the solver known to both of Pyomo's solver factories."""
    if NAME not in SolverFactory:
        SolverFactory.register(NAME, doc="Clarabel, for second-order cones")(
            ClarabelSolver, _LegacySolver
        )
