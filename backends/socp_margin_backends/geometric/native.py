"""The default backend: Newton's method on two unknowns, backed by a search that always ends."""

from socp_margin.conic import ConicProgram, Options, RawResult
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.distance import FULL_PRECISION, Distance
from socp_margin.geometry.ellipsoids import Bracket
from socp_margin_backends.geometric.base import GeometricBackend


class NativeBackend(GeometricBackend):
    """The default backend. An iteration is a linear system in τI + M(s), or a subspace's step."""

    default_tol = 1e-8
    _distance: Distance | None = None

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        ellipsoids = self.read(program, options)
        bracket = Bracket(ellipsoids.pair)
        budget = Budget(options.max_iter, options.time_limit)
        if self._distance is None or not self._distance.suits(ellipsoids.pair):
            self._distance = Distance(ellipsoids.pair)
        try:
            self._distance.close(bracket, budget, min(FULL_PRECISION, options.tol / 2))
        except Exhausted as limit:
            return ellipsoids.result(bracket, budget, str(limit))
        return ellipsoids.result(bracket, budget, None if bracket.u is not None else "stalled")
