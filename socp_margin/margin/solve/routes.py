"""Choose how to solve a margin problem."""

from socp_margin.conic import Backend, ConicProgram
from socp_margin.conic.calling import Calls
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.registry import general_backend, resolve
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve import distance
from socp_margin.margin.solve.integers import solve_mixed
from socp_margin.margin.solve.orthant import goes_by_orthant, solve_orthant, takes_orthant
from socp_margin.margin.solve.side_conditions import solve_constrained
from socp_margin.margin.solve.subsets import solve_subsets, takes_subsets


def default_backend(problem: MarginProblem | ConicProgram) -> tuple[Backend, str]:
    """What "auto" means: ``native`` where that supports the program, and otherwise ``clarabel``."""
    native, name = resolve("native")
    if isinstance(problem, ConicProgram):
        suits = not problem.maximise and native.unsupported(problem) is None
    elif problem.conditions.has_integers:
        return (native, name) if takes_subsets(problem) else general_backend(problem.program)
    else:
        suits = problem.conditions.is_plain_distance or takes_orthant(problem)
    return (native, name) if suits else resolve("clarabel")


def solve_checked(problem: MarginProblem, calls: Calls) -> Solution:
    """Solve a problem and check the answer. An infeasible solution carries no advice yet.

    Without side conditions, try products with the sparse rows first, and then dense factors.
    """
    if problem.conditions.is_plain_distance:
        solution = distance.solve_matrix_free(problem, calls)
        if solution is not None and (distance.is_settled(solution) or calls.spent):
            return solution
        return distance.solve_dense(problem, calls)
    if problem.conditions.max_features and Capability.SUBSETS in calls.backend.takes:
        return solve_subsets(problem, calls)
    if problem.conditions.has_integers:
        return solve_mixed(problem, calls)
    if goes_by_orthant(problem, calls):
        return solve_orthant(problem, calls)
    return solve_constrained(problem, calls)
