"""The way into this package's solvers. It gives each infeasible solution its advisor.

Advice solves further problems, so it lies above ``solve/``, and the two are joined only here.
"""

from dataclasses import replace

from socp_margin.conic.calling import Calls
from socp_margin.conic.status import Status
from socp_margin.margin.advice import RateAdvisor
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve import distance
from socp_margin.margin.solve.distance import is_settled
from socp_margin.margin.solve.routes import default_backend, solve_checked

__all__ = [
    "default_backend",
    "is_settled",
    "solve_by_matrices",
    "solve_by_products",
    "solve_problem",
]


def solve_problem(problem: MarginProblem, calls: Calls) -> Solution:
    """Solve a problem through these calls of one backend, by whichever route suits it."""
    return _advised(solve_checked(problem, calls))


def solve_by_matrices(problem: MarginProblem, calls: Calls) -> Solution:
    """Solve a problem without side conditions, with dense factors of its covariances."""
    return _advised(distance.solve_dense(problem, calls))


def solve_by_products(problem: MarginProblem, calls: Calls) -> Solution | None:
    """Solve by products with the sparse rows. None if the problem or the backend does not suit."""
    solution = distance.solve_matrix_free(problem, calls)
    return None if solution is None else _advised(solution)


def _advised(solution: Solution) -> Solution:
    if solution.status not in (Status.INFEASIBLE, Status.UNVERIFIED):
        return solution
    return replace(solution, advisor=RateAdvisor())
