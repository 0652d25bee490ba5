"""What the integer solvers have in common, by whichever interface they are reached."""

import time
from dataclasses import replace

from socp_margin.conic import Affine, Backend, ConicProgram, Options, Termination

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
NO_CONES = (
    "it takes no cones and no squares. Use 'clarabel', or 'scip' if there are integer variables."
)


def after(options: Options, started: float) -> Options:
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
