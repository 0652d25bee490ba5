"""Solve a conic program with any solver that CVXPY knows."""

import cvxpy as cp

from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.backend import limit_settings
from socp_margin.errors import InputError
from socp_margin_backends.cvxpy.solvers import SOLVERS, Solver
from socp_margin_backends.cvxpy.stacked import Stacked
from socp_margin_backends.quiet import quiet

_TERMINATIONS = {
    cp.OPTIMAL: Termination.CONVERGED,
    cp.OPTIMAL_INACCURATE: Termination.CONVERGED,
    cp.INFEASIBLE: Termination.INFEASIBLE,
    cp.INFEASIBLE_INACCURATE: Termination.INFEASIBLE,
    cp.UNBOUNDED: Termination.UNBOUNDED,
    cp.UNBOUNDED_INACCURATE: Termination.UNBOUNDED,
    cp.USER_LIMIT: Termination.LIMIT,
}


class CvxpyBackend(Backend):
    """A CVXPY solver as a backend. Each solve emits a new problem, so no setting outlives it."""

    def __init__(self, solver: str) -> None:
        self._name = solver.upper()
        self._solver = SOLVERS.get(self._name, Solver())
        self.conditioning = "if needed" if self._solver.interior_point else "always"
        self.packages = ("cvxpy", self._solver.package or solver.lower())

    def unavailable(self) -> str | None:
        from cvxpy.reductions.solvers.defines import INSTALLED_SOLVERS, SOLVER_MAP_CONIC

        interface = SOLVER_MAP_CONIC.get(self._name)
        if interface is None or cp.SOC not in interface.SUPPORTED_CONSTRAINTS:
            able = [n for n, s in SOLVER_MAP_CONIC.items() if cp.SOC in s.SUPPORTED_CONSTRAINTS]
            return f"CVXPY has no cone solver {self._name}. It has {', '.join(sorted(able))}."
        if self._name not in INSTALLED_SOLVERS:
            package = self._solver.package or f"'cvxpy[{self._name}]'"
            return f"{self._name} is not installed. Install it with: pip install {package}"
        return None

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        solver = self._solver
        settings = {
            **solver.defaults,
            **dict.fromkeys(solver.tolerances, options.inner_tol),
            **limit_settings(options, self._name, solver.max_iter, solver.time_limit),
            **options.extra,
        }
        verbose = bool(settings.pop("verbose", False))
        stacked = Stacked(program)
        problem = stacked.problem
        # Problem.solve would raise or warn where the solver's own output is what we want.
        data, chain, inverse = problem.get_problem_data(self._name, solver_opts=settings)
        try:
            with quiet(unless=verbose):
                output = chain.solve_via_data(problem, data, False, verbose, settings)
        except (TypeError, ValueError) as error:
            if not options.extra:
                raise
            raise InputError(
                f"{self._name} rejected the options {dict(options.extra)}: {error} "
                "Check their names and values in its documentation."
            ) from error
        answer = chain.invert(output, inverse)

        words = solver.words(output) if solver.words else str(answer.status)
        termination = _TERMINATIONS.get(answer.status, Termination.FAILED)
        iterations = answer.attr.get(cp.settings.NUM_ITERS)
        # At a limit, solvers report the nearest thing to success that their last iterate allows.
        out_of_steps = iterations is not None and iterations == options.max_iter
        if any(limit in words for limit in solver.limits) or (
            out_of_steps and answer.status in cp.settings.INACCURATE
        ):
            termination = Termination.LIMIT
        x, z = solver.vectors(output) if solver.vectors else stacked.vectors(answer)
        seconds = answer.attr.get(cp.settings.SOLVE_TIME)
        if seconds is not None:
            seconds += answer.attr.get(cp.settings.SETUP_TIME) or 0.0
        duals = {} if termination == Termination.UNBOUNDED else stacked.duals(z)
        # At a limit, a margin problem's check takes duals for the backend's own bound, and seeks
        # no better one. A general solver's unfinished duals are no such bound.
        if termination == Termination.LIMIT and {"positive", "negative"} <= duals.keys():
            duals = {}
        return RawResult(
            termination,
            {} if termination == Termination.INFEASIBLE else stacked.values(x),
            words,
            None if iterations is None else int(iterations),
            duals,
            solver_seconds=seconds,
        )
