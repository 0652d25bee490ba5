"""Solve a conic program with any solver that CVXPY knows."""

import time
import warnings
from typing import Any

import cvxpy as cp

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array
from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.errors import InputError
from socp_margin_backends.cvxpy.solvers import SOLVERS, Solver
from socp_margin_backends.cvxpy.stacked import Stacked
from socp_margin_backends.quiet import quiet

_OUTSIDE = 1e-6  # of the multipliers' length: farther from their cones than a solver's noise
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
        self._called = False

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
        solver, settings = self._solver, self._settings(options)
        verbose = bool(settings.pop("verbose", False))
        stacked = Stacked(program)
        problem = stacked.problem
        # Problem.solve would raise or warn where the solver's own output is what we want.
        data, chain, inverse = problem.get_problem_data(self._name, solver_opts=settings)
        started = time.perf_counter()
        try:
            with quiet(unless=verbose) as printed:
                logged = verbose or solver.log is not None
                output = chain.solve_via_data(problem, data, False, logged, settings)
        except (TypeError, ValueError, KeyError) as error:
            if not options.extra:
                raise
            raise InputError(
                f"{self._name} rejected the options {dict(options.extra)}: {error} "
                "Check their names and values in its documentation."
            ) from error
        elapsed = time.perf_counter() - started
        answer = chain.invert(output, inverse)

        words = solver.words(output) if solver.words else ""
        iterations = answer.attr.get(cp.settings.NUM_ITERS)
        if solver.log is not None:
            words, iterations = solver.log("".join(printed))
        out_of_steps = iterations is not None and iterations == options.max_iter
        termination = self._termination(answer.status, words, out_of_steps)
        x, z = solver.vectors(output) if solver.vectors else stacked.vectors(answer)
        seconds = answer.attr.get(cp.settings.SOLVE_TIME)
        setup = answer.attr.get(cp.settings.SETUP_TIME) or 0.0
        duals = {} if termination == Termination.UNBOUNDED else self._duals(stacked, z)
        return RawResult(
            termination,
            {} if termination == Termination.INFEASIBLE else stacked.values(x),
            words or str(answer.status),
            None if iterations is None else int(iterations),
            duals,
            solver_seconds=elapsed if seconds is None else seconds + setup,
        )

    def _settings(self, options: Options) -> dict[str, Any]:
        # Later calls ask for tighter tolerances of their own, which are not the user's.
        if not (self._solver.tolerances or self._called) and options.tol != self.default_tol:
            warnings.warn(
                f"tol cannot be passed on to {self._name}, though its answer is still held to it. "
                "Pass a tolerance of the solver's own by name.",
                stacklevel=2,
            )
        self._called = True
        return self._solver.settings(self._name, options)

    def _termination(self, status: str, words: str, out_of_steps: bool) -> Termination:
        # At a limit, solvers report the nearest thing to success that their last iterate allows.
        # CVXOPT reports a failure. Short of the user's limit that is a stall, worth another try.
        if any(limit in words for limit in self._solver.limits) or (
            out_of_steps and status in (*cp.settings.INACCURATE, cp.SOLVER_ERROR)
        ):
            return Termination.LIMIT
        if words in self._solver.nearly:
            return Termination.CONVERGED
        return _TERMINATIONS.get(status, Termination.FAILED)

    def _duals(self, stacked: Stacked, z: Any) -> dict[str, Array]:
        """The solver's multipliers for each block, or none if they are not the cone program's."""
        duals = {} if self._solver.duals == "never" else stacked.duals(z)
        if (
            self._solver.duals == "off the tip"
            and (z := stacked.form.multipliers(duals)) is not None
        ):
            outside = norm(stacked.form.cones.as_multipliers(z) - z)
            return duals if outside <= _OUTSIDE * norm(z) else {}
        return duals
