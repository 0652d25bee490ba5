"""The default backend: Newton's method on the geometry, backed by a method that always ends."""

from socp_margin.conic import ConicProgram, Options, RawResult
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.distance import FULL_PRECISION, Distance, close_hulls
from socp_margin.geometry.ellipsoids import Bracket, Pair
from socp_margin.geometry.hulls.bounds import HullBracket
from socp_margin_backends.geometric.base import GeometricBackend


class NativeBackend(GeometricBackend):
    """The default backend. An iteration is a linear system, or a step in a subspace."""

    default_tol = 1e-8
    matrix_free = True  # it also takes ellipsoids that are only products with sparse rows
    _distance: Distance | None = None

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        ellipsoids = self.read(program, options)
        bodies, budget = ellipsoids.bodies, Budget(options.max_iter, options.time_limit)
        bracket = Bracket(bodies) if isinstance(bodies, Pair) else HullBracket(bodies)
        try:
            self._close(bracket, budget, min(FULL_PRECISION, options.tol / 2))
        except Exhausted as limit:
            return ellipsoids.result(bracket, budget, str(limit))
        by_products = isinstance(bodies, Pair) and not bodies.has_matrices
        ended = bracket.closed(options.tol) if by_products else bracket.u is not None
        return ellipsoids.result(bracket, budget, None if ended else "stalled")

    def _close(self, bracket: Bracket | HullBracket, budget: Budget, gap: float) -> None:
        if isinstance(bracket, HullBracket):
            close_hulls(bracket, budget, gap)
            return
        if self._distance is None or not self._distance.suits(bracket.pair):
            self._distance = Distance(bracket.pair)
        self._distance.close(bracket, budget, gap)
