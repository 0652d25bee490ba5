"""Solve a conic program with any solver that CVXPY knows."""

import math
import time
from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
from cvxpy.reductions.dcp2cone.cone_matrix_stuffing import ConeDims
from cvxpy.reductions.solvers.defines import INSTALLED_SOLVERS, SOLVER_MAP_CONIC

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array
from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.standard import StandardForm
from socp_margin.errors import InputError
from socp_margin_backends import integer_solvers
from socp_margin_backends.cvxpy.solvers import SOLVERS, Solver
from socp_margin_backends.cvxpy.stacked import Stacked
from socp_margin_backends.matrices import Matrices
from socp_margin_backends.quiet import quiet, quiet_library

# Multipliers that miss their cones by more than this share of their length are not merely noisy.
_MULTIPLIER_NOISE = 1e-6
_TERMINATIONS = {
    cp.OPTIMAL: Termination.CONVERGED,
    cp.OPTIMAL_INACCURATE: Termination.CONVERGED,
    cp.INFEASIBLE: Termination.INFEASIBLE,
    cp.INFEASIBLE_INACCURATE: Termination.INFEASIBLE,
    cp.UNBOUNDED: Termination.UNBOUNDED,
    cp.UNBOUNDED_INACCURATE: Termination.UNBOUNDED,
    cp.USER_LIMIT: Termination.LIMIT,
}


class _SolverRun(NamedTuple):
    """A run of a solver: its output, CVXPY's reading of that, its vectors, log and duration."""

    output: Any
    answer: Any
    x: Any
    z: Any
    log: str
    seconds: float


class CvxpyBackend(Backend):
    """A CVXPY solver as a backend. Each solve emits a new problem, so no setting outlives it."""

    def __init__(self, solver: str) -> None:
        self._name = solver.upper()
        self._solver = SOLVERS.get(self._name, Solver())
        self.conditioning = "if needed" if self._solver.interior_point else "always"
        self.packages = ("cvxpy", self._solver.package or solver.lower())
        self._interface = SOLVER_MAP_CONIC.get(self._name)
        self.takes = frozenset({Capability.SQUARES} if self._solver.squares else ())
        if self._interface is not None and self._interface.MIP_CAPABLE:
            self.takes |= {Capability.INTEGERS}
        self.ignores_tol = not self._solver.tolerances

    def unavailable(self) -> str | None:
        cone_solvers = sorted(
            name
            for name, interface in SOLVER_MAP_CONIC.items()
            if cp.SOC in interface.SUPPORTED_CONSTRAINTS
        )
        if self._name not in cone_solvers and Capability.INTEGERS not in self.takes:
            return f"CVXPY has no cone solver {self._name}. It has {', '.join(cone_solvers)}."
        if self._name not in INSTALLED_SOLVERS:
            package = self._solver.package or f"'cvxpy[{self._name}]'"
            return f"{self._name} is not installed. Install it with: pip install {package}"
        return None

    def unsupported(self, program: ConicProgram) -> str | None:
        kinds = "MI_SUPPORTED_CONSTRAINTS" if program.has_integers else "SUPPORTED_CONSTRAINTS"
        if cp.SOC in getattr(self._interface, kinds):
            return None
        return integer_solvers.why_not_linear(program)

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        started = time.perf_counter()
        solver = self._solver
        matrices = Matrices.of(program)
        run = self._run(matrices, options)
        answer = run.answer

        if solver.read_log is not None:
            solver_status, iterations = solver.read_log(run.log)
        else:
            solver_status = solver.read_status(run.output) if solver.read_status else ""
            iterations = answer.attr.get(cp.settings.NUM_ITERS)
        at_max_iter = iterations is not None and iterations == options.max_iter
        termination = self._termination(answer.status, solver_status, at_max_iter)
        if program.has_integers and answer.status == cp.settings.INFEASIBLE_OR_UNBOUNDED:
            left = integer_solvers.with_time_left(options, started)
            termination = integer_solvers.infeasible_or_unbounded(self, program, left)

        x = None if termination == Termination.INFEASIBLE else run.x
        z = None if termination == Termination.UNBOUNDED else run.z
        seconds = run.seconds
        if (solve_time := answer.attr.get(cp.settings.SOLVE_TIME)) is not None:
            seconds = solve_time + (answer.attr.get(cp.settings.SETUP_TIME) or 0.0)
        return RawResult(
            termination,
            values=matrices.values(x),
            solver_status=solver_status or str(answer.status),
            iterations=None if iterations is None else int(iterations),
            duals=self._duals(matrices, z, x),
            solver_seconds=seconds,
            bound=self._bound(matrices.form, run.output, termination),
        )

    def _bound(self, form: StandardForm, output: Any, termination: Termination) -> float | None:
        searched = form.has_integers and termination in (Termination.CONVERGED, Termination.LIMIT)
        if not searched or self._solver.read_bound is None:
            return None
        bound = self._solver.read_bound(output) + form.offset
        return bound if math.isfinite(bound) else None

    def _run(self, matrices: Matrices, options: Options) -> _SolverRun:
        """Take the steps of ``Problem.solve``, which would raise or warn and hide the output."""
        solver = self._solver
        settings = solver.settings(self._name, options, integers=matrices.form.has_integers)
        verbose = bool(settings.pop("verbose", False))
        if solver.arguments is None:
            stacked = Stacked(matrices)
            data, chain, inverse = stacked.problem.get_problem_data(
                self._name, solver_opts=settings
            )
            call, invert = partial(chain.solve_via_data, stacked.problem, data), chain.invert
        else:
            interface = SOLVER_MAP_CONIC[self._name]
            inverse = _without_a_model(interface, matrices)
            data = {**solver.arguments(matrices), interface.DIMS: inverse[interface.DIMS]}
            call, invert = partial(interface.solve_via_data, data), interface.invert
        started = time.perf_counter()
        try:
            with (
                quiet(unless=verbose) as printed,
                quiet_library(unless=verbose or not solver.noisy),
            ):
                output = call(
                    warm_start=False,
                    verbose=verbose or solver.read_log is not None,
                    solver_opts=settings,
                )
        except (TypeError, ValueError, KeyError) as error:
            if not options.extra:
                raise
            raise InputError(
                f"{self._name} rejected the options {dict(options.extra)}: {error} "
                "Check their names and values in its documentation."
            ) from error
        seconds = time.perf_counter() - started
        answer = invert(output, inverse)
        x, z = solver.read_vectors(output) if solver.read_vectors else stacked.vectors(answer)
        return _SolverRun(output, answer, x, z, "".join(printed), seconds)

    def _termination(self, cvxpy_status: str, solver_status: str, at_max_iter: bool) -> Termination:
        # At a limit, solvers report the nearest thing to success that their last iterate allows, so
        # CVXPY's status does not show the limit.
        if any(phrase in solver_status for phrase in self._solver.limit_statuses):
            return Termination.LIMIT
        # CVXOPT reports a failure. Short of the user's limit that is a stall, worth another try.
        if at_max_iter and cvxpy_status in (*cp.settings.INACCURATE, cp.SOLVER_ERROR):
            return Termination.LIMIT
        if solver_status in self._solver.inaccurate_statuses:
            return Termination.CONVERGED
        return _TERMINATIONS.get(cvxpy_status, Termination.FAILED)

    def _duals(self, matrices: Matrices, z: Any, x: Any) -> dict[str, Array]:
        """The solver's multipliers for each block, or none if they are not the cone program's."""
        if self._solver.duals == "never" or matrices.form.has_integers:
            return {}
        duals = matrices.duals(z, x)
        if self._solver.duals == "off the tip" and _outside_their_cones(matrices.form, duals):
            return {}
        return duals


def _without_a_model(interface: Any, matrices: Matrices) -> dict[str, Any]:
    """What CVXPY's interface must know of a model that it did not compile: only the cones."""
    cones, dims = matrices.cones, ConeDims(defaultdict(list))
    dims.zero, dims.nonneg, dims.soc = cones.zero, cones.nonnegative, cones.sizes.tolist()
    return {
        interface.DIMS: dims,
        interface.VAR_ID: 0,
        interface.EQ_CONSTR: [],
        interface.NEQ_CONSTR: [],
        cp.settings.OFFSET: 0.0,
    }


def _outside_their_cones(form: StandardForm, duals: dict[str, Array]) -> bool:
    z = form.multipliers(duals)
    return z is not None and norm(form.cones.into_dual_cone(z) - z) > _MULTIPLIER_NOISE * norm(z)
