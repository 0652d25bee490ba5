"""Clarabel, called on a program's matrices with no modelling language in between."""

from collections.abc import Iterator
from typing import Any, Literal

import clarabel
import numpy as np

from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.retrying import retry
from socp_margin.errors import InputError
from socp_margin_backends import clarabel_options
from socp_margin_backends.matrices import Matrices

# Clarabel can break down a step short of proving infeasibility. A second run with a hundred times
# its default regularisation often completes the proof.
_BREAKDOWNS = (
    "NumericalError",
    "InsufficientProgress",
    "AlmostPrimalInfeasible",
    "AlmostDualInfeasible",
)
_REGULARISATION = "static_regularization_constant"
_STRONGER_REGULARISATION = 1e-6
# This is Clarabel's own default for the accuracy of a ray.
_RAY_TOL = 1e-8

# These options mean something to CVXPY's interface to Clarabel, and nothing to Clarabel itself.
_CVXPY_OPTIONS = ("use_quad_obj", "accept_unknown")

_CLAIMS = {
    "Solved": Termination.CONVERGED,
    "PrimalInfeasible": Termination.INFEASIBLE,
    "DualInfeasible": Termination.UNBOUNDED,
    "MaxIterations": Termination.LIMIT,
    "MaxTime": Termination.LIMIT,
}


class ClarabelBackend(Backend):
    """Clarabel as a backend, through its own Python interface."""

    takes = frozenset({Capability.SQUARES})
    conditioning: Literal["never", "if needed", "always"] = "if needed"
    # CVXPY reads the models that this backend solves by default, so reports name it too.
    packages = ("cvxpy", "clarabel")

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        matrices = Matrices.of(program)
        runs: list[Any] = []
        best = retry(
            self._attempts(matrices, options, runs),
            accept=lambda run: str(run.status) not in _BREAKDOWNS,
            merit=lambda run: (_claim(run) != Termination.FAILED, run is runs[-1]),
        )
        iterations = sum(run.iterations for run in runs)
        # At its limit, Clarabel reports the nearest thing to success that its last iterate allows.
        cut_short = iterations == options.max_iter and str(best.status) not in _CLAIMS
        claim = Termination.LIMIT if cut_short else _claim(best)
        # Stronger regularisation can mistake a thin feasible set for none. The point at which the
        # first run broke down may then be the answer, so the check sees it beside the ray.
        x = np.array((runs[0] if claim == Termination.INFEASIBLE else best).x)
        with np.errstate(all="ignore"):
            duals = matrices.duals(best.z, x)
        return RawResult(
            termination=claim,
            values=matrices.values(x),
            solver_status=str(best.status),
            iterations=iterations,
            duals=duals,
            solver_seconds=sum(run.solve_time for run in runs),
        )

    def _attempts(self, matrices: Matrices, options: Options, runs: list[Any]) -> Iterator[Any]:
        """Run as asked, and then with stronger regularisation. Each run is added to ``runs``."""
        first = self._run(matrices, _settings(options), options)
        runs.append(first)
        yield first
        if _REGULARISATION not in options.extra and first.iterations != options.max_iter:
            settings = _settings(options, first.iterations, first.solve_time)
            settings[_REGULARISATION] = _STRONGER_REGULARISATION
            runs.append(self._run(matrices, settings, options))
            yield runs[-1]

    def _run(self, matrices: Matrices, ours: dict[str, Any], options: Options) -> Any:
        """One run of Clarabel, which prints only if the user asks it to."""
        own = {name: value for name, value in options.extra.items() if name not in _CVXPY_OPTIONS}
        settings = {**ours, **own, "verbose": bool(own.get("verbose"))}
        return _solver(matrices, settings, options).solve()


class LoggedClarabel(ClarabelBackend):
    """Clarabel for the Pyomo plugin, whose ``log`` holds what it printed in all its runs."""

    def __init__(self) -> None:
        self.conditioning = "always"
        self.log = ""

    def _run(self, matrices: Matrices, ours: dict[str, Any], options: Options) -> Any:
        solver = _solver(matrices, {**ours, **options.extra}, options)
        solver.print_to_buffer()
        solution = solver.solve()
        self.log += solver.get_print_buffer()
        return solution


def _solver(matrices: Matrices, chosen: dict[str, Any], options: Options) -> Any:
    """Clarabel, set up with the chosen settings. If it rejects one, that is one of the user's."""
    cones = [
        clarabel.ZeroConeT(matrices.cones.zero),
        clarabel.NonnegativeConeT(matrices.cones.nonnegative),
        *map(clarabel.SecondOrderConeT, matrices.cones.sizes.tolist()),
    ]
    P, A = matrices.P, matrices.A
    settings = clarabel.DefaultSettings()
    try:
        for name, value in chosen.items():
            setattr(settings, name, value)
        return clarabel.DefaultSolver(P, matrices.c, A, matrices.h, cones, settings)
    except Exception as error:  # Clarabel raises a bare Exception for a bad value.
        if not options.extra:
            raise
        raise InputError(
            f"Clarabel rejected the options {dict(options.extra)}: {error}. Check their names "
            "and values in Clarabel's documentation."
        ) from error


def _claim(run: Any) -> Termination:
    return _CLAIMS.get(str(run.status).removeprefix("Almost"), Termination.FAILED)


def _settings(options: Options, iterations: int = 0, seconds: float = 0.0) -> dict[str, Any]:
    """The tolerances, and what is left of the limits after so many iterations and seconds."""
    settings: dict[str, Any] = dict.fromkeys(clarabel_options.TOLERANCES, options.inner_tol)
    # A retry that asks for more digits needs them in a ray too.
    settings["tol_infeas_rel"] = min(_RAY_TOL, 10 * options.inner_tol)
    if options.max_iter is not None:
        settings[clarabel_options.MAX_ITER] = options.max_iter - iterations
    if options.time_limit is not None:
        settings[clarabel_options.TIME_LIMIT] = max(options.time_limit - seconds, 0.0)
    return settings
