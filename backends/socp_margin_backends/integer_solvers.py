"""What the integer solvers have in common, by whichever interface they are reached."""

import time
from dataclasses import replace

from socp_margin.conic import Affine, Backend, ConicProgram, Options, Termination
from socp_margin.conic.standard import StandardForm

# Below this, the simplex methods inside them stall, or complain on the terminal.
FINEST_TOL = 1e-9

HIGHS_TOLERANCES = (
    "primal_feasibility_tolerance",
    "dual_feasibility_tolerance",
    "mip_feasibility_tolerance",
)
HIGHS_LIMITS = (
    "kTimeLimit",
    "kIterationLimit",
    "kSolutionLimit",
    "kMemoryLimit",
    "kObjectiveBound",
    "kObjectiveTarget",
    "kInterrupt",
)


def why_not_linear(program: ConicProgram) -> str | None:
    """Why a solver of linear programs declines this one, or None if it is linear."""
    if StandardForm.of(program).is_linear:
        return None
    remedy = "scip" if program.has_integers else "clarabel"
    return f"it takes no cones and no squares. Use {remedy!r}."


def with_time_left(options: Options, started: float) -> Options:
    """The options, less the time since ``started``."""
    if options.time_limit is None:
        return options
    left = options.time_limit - (time.perf_counter() - started)
    return replace(options, time_limit=max(left, 0.0))


def infeasible_or_unbounded(
    backend: Backend, program: ConicProgram, options: Options
) -> Termination:
    """Which of the two a program is, where presolving has shown only that it is one of them."""
    if not (program.objective.terms or program.has_squares):
        return Termination.INFEASIBLE
    claim = backend.solve(program.with_objective(Affine({})), options).termination
    return Termination.UNBOUNDED if claim == Termination.CONVERGED else claim
