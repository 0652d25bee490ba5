"""The default backend: Newton's method on the geometry, backed by a method that always ends."""

from socp_margin.conic import ConicProgram, Options, RawResult
from socp_margin.conic.capabilities import Capability
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.distance import FULL_PRECISION, WarmStart, close
from socp_margin.geometry.ellipsoids import Bracket, Pair
from socp_margin.geometry.hulls.bounds import HullBracket
from socp_margin.geometry.orthant.bounds import OrthantBracket
from socp_margin.geometry.orthant.closing import PRECISION, close_in_orthant
from socp_margin.geometry.subsets.program import SubsetProgram
from socp_margin_backends.geometric.base import (
    DistanceProblem,
    GeometricBackend,
    require_no_options,
)
from socp_margin_backends.geometric.subsets import search_subsets


class NativeBackend(GeometricBackend):
    """The default backend. An iteration is a linear system, or a step in a subspace."""

    default_tol = 1e-8
    takes = frozenset({Capability.MATRIX_FREE, Capability.SUBSETS})

    def __init__(self) -> None:
        super().__init__()
        # A sweep uses one instance for all its solves, and each starts from the one before.
        self._warm = WarmStart()

    def unsupported(self, program: ConicProgram) -> str | None:
        return None if isinstance(program, SubsetProgram) else super().unsupported(program)

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        if isinstance(program, SubsetProgram):
            require_no_options(options)
            return search_subsets(program, options)
        problem = self.read(program, options)
        bodies = problem.bodies
        budget = Budget(options.max_iter, options.time_limit)
        if problem.orthant is not None:
            return _solve_in_orthant(problem, budget, options.tol)
        bracket = Bracket(bodies) if isinstance(bodies, Pair) else HullBracket(bodies)
        try:
            close(bracket, budget, min(FULL_PRECISION, options.tol / 2), self._warm)
        except Exhausted as limit:
            return problem.result(bracket, budget, limit=str(limit))
        if isinstance(bodies, Pair) and not bodies.has_matrices:
            # Products alone may stop well short of the optimum.
            converged = bracket.closed(options.tol)
        else:
            # With matrices the last method goes as far as rounding allows, whatever the gap is.
            converged = bracket.u is not None
        return problem.result(bracket, budget, limit=None if converged else "stalled")


def _solve_in_orthant(problem: DistanceProblem, budget: Budget, tol: float) -> RawResult:
    """Solve under signs or the L1 norm."""
    assert isinstance(problem.bodies, Pair)
    assert problem.orthant is not None
    bracket = OrthantBracket(problem.bodies, problem.orthant)
    try:
        close_in_orthant(bracket, budget, min(PRECISION, tol / 2))
    except Exhausted as limit:
        return problem.result(bracket, budget, limit=str(limit))
    return problem.result(bracket, budget, limit="stalled" if bracket.u is None else None)
