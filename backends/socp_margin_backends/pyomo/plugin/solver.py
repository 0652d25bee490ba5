"""Pyomo's solver interface around Clarabel."""

import ast
import datetime
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import clarabel
from pyomo.common.timing import HierarchicalTimer
from pyomo.contrib.solver.common.base import Availability, LegacySolverWrapper, SolverBase
from pyomo.contrib.solver.common.factory import SolverFactory
from pyomo.contrib.solver.common.results import Results, SolutionStatus
from pyomo.contrib.solver.common.util import NoFeasibleSolutionError, NoOptimalSolutionError

from socp_margin.errors import InputError
from socp_margin.models.pyomo import PyomoReading
from socp_margin_backends.pyomo.loader import AnswerLoader
from socp_margin_backends.pyomo.plugin.solving import (
    OPTIMAL,
    ModelAnswer,
    solve_checked,
    solve_once,
)
from socp_margin_backends.pyomo.reader.components import RefusedModelError
from socp_margin_backends.pyomo.results import mark_as_unsolved

NAME = "socp_margin_clarabel"


class ClarabelSolver(SolverBase):
    """A solver of second-order cone constraints, with squares and norms in the objective."""

    CONFIG = SolverBase.CONFIG()
    _run = staticmethod(solve_checked)

    def available(self) -> Any:
        return Availability.FullLicense

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in clarabel.__version__.split(".") if part.isdigit())

    def solve(self, model: Any, **settings: Any) -> Any:
        started = time.perf_counter()
        timestamp = datetime.datetime.now(datetime.UTC)
        config = self.config(value=settings, preserve_implicit=True)
        timer = config.timer or HierarchicalTimer()
        mark_as_unsolved(model)
        with _timed(timer, "read"):
            reading = PyomoReading(model)
        _refuse_integers(reading)
        options = _clarabel_options(config, seconds_spent=time.perf_counter() - started)
        with _timed(timer, "solve and check"):
            answer = self._run(reading, options)
        for stream in config.tee:
            stream.write(answer.log)

        results = _results(answer)
        results.solver_version = self.version()
        results.solver_config = config
        results.timing_info.start_timestamp = timestamp
        results.timing_info.timer = timer
        results.timing_info.wall_time = time.perf_counter() - started
        self._latest = results
        if config.load_solutions and not answer.has_point:
            reading.clear()
        if config.raise_exception_on_nonoptimal_result and answer.condition != OPTIMAL:
            raise NoOptimalSolutionError
        if config.load_solutions:
            self._load(answer)
        return results

    def _load(self, answer: ModelAnswer) -> None:
        if not answer.has_point:
            raise NoFeasibleSolutionError
        answer.loader.load_solution()


class UncheckedSolver(ClarabelSolver):
    """The solver as the ``pyomo`` backend uses it, whose caller has the check and the retries.

    Its termination condition is only Clarabel's claim, and its loader holds any point or ray.
    """

    _run = staticmethod(solve_once)


class _LegacySolver(LegacySolverWrapper, ClarabelSolver):
    """The same solver, for ``pyo.SolverFactory``."""

    def solve(
        self,
        model: Any,
        *arguments: Any,
        suffixes: Sequence[str] | None = None,
        logfile: str | Path | None = None,
        options_string: str = "",
        **settings: Any,
    ) -> Any:
        # Pyomo's wrapper would keep one call's time limit and options for all later calls.
        time_limit = self.config.time_limit
        options = self.options.value()
        try:
            self.options.set_value(options | _parsed_options(options_string))
            if given := settings.pop("options", None):
                settings["options"] = self.options.value() | dict(given)
            results = super().solve(model, *arguments, **settings)
        finally:
            self.config.time_limit = time_limit
            self.options.reset()
            self.options.set_value(options)
        latest = self._latest
        results.solver.message = latest.extra_info.clarabel_status
        results.solver.iterations = latest.extra_info.iteration_count
        del results.timing_info["timer"]
        if logfile is not None:
            Path(logfile).write_text(latest.solver_log, encoding="utf-8")
        if len(results.solution):
            _add_suffixes(results.solution(0), latest.solution_loader, suffixes or ())
        return results

    def _load(self, answer: ModelAnswer) -> None:
        # In this interface, a solve without a point is told by its termination condition alone.
        if answer.has_point:
            answer.loader.load_solution()

    def _solution_handler(self, load_solutions: bool, model: Any, results: Any, *rest: Any) -> Any:
        # Pyomo's wrapper passes on a point only with an objective's value, which a model may lack.
        if results.solution_loader.get_number_of_solutions():
            results.incumbent_objective = results.incumbent_objective or 0.0
        return super()._solution_handler(load_solutions, model, results, *rest)


def _refuse_integers(reading: PyomoReading) -> None:
    for variable in reading.used:
        if variable.is_integer():
            raise RefusedModelError(
                f"Variable '{variable.name}' is integer or binary, and Clarabel takes only "
                "continuous models. Fix or relax it, or use socp_margin.solve(model)."
            )


def _clarabel_options(config: Any, seconds_spent: float) -> dict[str, Any]:
    """Pyomo's general settings under Clarabel's names, and then the user's own options."""
    options: dict[str, Any] = {}
    if config.threads:
        options["max_threads"] = config.threads
    if config.time_limit is not None:
        options["time_limit"] = max(config.time_limit - seconds_spent, 0.0)
    options.update(config.solver_options.value())
    return options


def _results(answer: ModelAnswer) -> Any:
    results = Results()
    results.solver_name = NAME
    results.solver_log = answer.log
    results.termination_condition = answer.condition
    if answer.has_point:
        optimal = answer.condition == OPTIMAL
        results.solution_status = SolutionStatus.optimal if optimal else SolutionStatus.feasible
    results.incumbent_objective = answer.objective
    results.objective_bound = answer.bound
    results.extra_info.clarabel_status = answer.clarabel_status
    results.extra_info.iteration_count = answer.iterations
    results.timing_info.clarabel_time = answer.seconds
    results.solution_loader = answer.loader
    return results


@contextmanager
def _timed(timer: Any, step: str) -> Iterator[None]:
    timer.start(step)
    try:
        yield
    finally:
        timer.stop(step)


def _parsed_options(text: str) -> dict[str, Any]:
    """The options in a string of name=value words. A value that is no literal stays text."""
    options: dict[str, Any] = {}
    for word in shlex.split(text or ""):
        name, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"options_string takes name=value, such as max_iter=50, not {word!r}.")
        options[name] = {"true": True, "false": False}.get(value, value)
        with suppress(ValueError, SyntaxError):
            options[name] = ast.literal_eval(value)
    return options


def _add_suffixes(solution: Any, loader: AnswerLoader, suffixes: Sequence[str]) -> None:
    """Put the multipliers that were asked for into a solution that is yet to be loaded."""
    symbol = solution.symbol_map.getSymbol
    wanted = {name.lstrip(".") for name in suffixes}
    if wanted & {"dual", "*"}:
        for constraint, dual in loader.get_duals().items():
            solution.constraint[symbol(constraint)] = {"Dual": dual}
    if wanted & {"rc", "*"}:
        for variable, cost in loader.get_reduced_costs().items():
            solution.variable[symbol(variable)]["Rc"] = cost


def register() -> None:
    """Make the solver known to both of Pyomo's solver factories."""
    if NAME not in SolverFactory:
        add = SolverFactory.register(NAME, doc="Clarabel, for second-order cones")
        add(ClarabelSolver, _LegacySolver)
