"""Read two ellipsoids out of a program, and write their distance back as its solution."""

import math
from functools import cache, partial

import numpy as np

from socp_margin._util.linalg import dense, gram, norm
from socp_margin._util.types import Array, Matrix
from socp_margin.conic import Backend, Cone, ConicProgram, Options, RawResult, Termination
from socp_margin.errors import InputError
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket, Ellipsoid, Pair, Plane
from socp_margin.geometry.program import PairProgram


class TwoEllipsoids:
    """A program of the margin problem's shape, seen as two ellipsoids."""

    def __init__(
        self,
        positive: Cone,
        negative: Cone,
        pair: Pair | None = None,
        length: str = "norm",
        cost: float = 1.0,
    ) -> None:
        self.names, self.cost = (length, positive.name, negative.name), cost
        self.mean: Array = dense(positive.head.terms["w"])[0]
        if pair is None:
            d = self.mean + dense(negative.head.terms["w"])[0]
            pair = Pair(d, _ellipsoid(positive), _ellipsoid(negative))
        self.pair = pair

    def result(
        self, bracket: Bracket, budget: Budget, limit: str | None, iterates: Array | None = None
    ) -> RawResult:
        """The bracket as a solver's result. ``limit`` names what stopped it early, if anything."""
        values = {}
        if bracket.u is not None and not bracket.touching:
            w, b = Plane.along(bracket.u, bracket.lower, self.mean, bracket.reaches[0])
            values = {"t": np.array([2 / bracket.lower]), "w": w, "b": np.array([b])}
        if bracket.touching:
            termination, words = Termination.INFEASIBLE, "the ellipsoids meet"
        elif limit is not None:
            termination, words = Termination.LIMIT, limit
        else:
            termination, words = Termination.CONVERGED, "converged"
        return RawResult(
            termination,
            values,
            words,
            budget.iterations,
            self._duals(bracket),
            iterates,
            budget.seconds,
        )

    def _duals(self, bracket: Bracket) -> dict[str, Array]:
        """The multipliers that the closest points give, or the ray if they are one point."""
        if bracket.upper == math.inf:
            return {}
        apart = self.pair.d - bracket.offsets[0] - bracket.offsets[1]
        length = 0.0 if bracket.touching else norm(apart)
        price = self.cost / length if length else 1.0
        tails = apart if length else 0 * apart, bracket.a1, bracket.a2
        return {
            name: price * np.concatenate(([head], -tail))
            for name, head, tail in zip(self.names, (length, 1.0, 1.0), tails, strict=True)
        }


class GeometricBackend(Backend):
    """A backend for the margin program alone, taken as it is: geometry needs no conditioning."""

    conditioning = "never"
    packages = ("numpy", "scipy")

    def __init__(self) -> None:
        self._last: tuple[ConicProgram, TwoEllipsoids | None] | None = None

    def unsupported(self, program: ConicProgram) -> str | None:
        if self._read(program) is None:
            return (
                "the program is not 'minimise t ≥ ‖w‖ subject to one cone for each class'. Use a "
                "general backend such as clarabel."
            )
        return None

    def read(self, program: ConicProgram, options: Options) -> TwoEllipsoids:
        """The ellipsoids of a program that this backend supports."""
        if options.extra:
            raise InputError(
                f"Unknown options {sorted(options.extra)}. The geometric backends take only tol, "
                "max_iter and time_limit."
            )
        if (ellipsoids := self._read(program)) is None:
            raise InputError(f"Cannot solve this program: {self.unsupported(program)}")
        return ellipsoids

    def _read(self, program: ConicProgram) -> TwoEllipsoids | None:
        if self._last is None or self._last[0] is not program:
            self._last = program, _recognise(program)
        return self._last[1]


def _recognise(program: ConicProgram) -> TwoEllipsoids | None:
    if isinstance(program, PairProgram) and program.pair is not None:
        cones = {block.name: block for block in program.blocks if isinstance(block, Cone)}
        return TwoEllipsoids(cones["positive"], cones["negative"], program.pair)
    variables, objective = program.variables, program.objective.terms
    if variables.keys() != {"t", "w", "b"} or variables["t"] or variables["b"]:
        return None
    if objective.keys() != {"t"} or not objective["t"][0, 0] > 0 or len(program.blocks) != 3:
        return None
    roles = {_role(block): block for block in program.blocks if isinstance(block, Cone)}
    if roles.keys() != {"norm", "positive", "negative"}:
        return None
    return TwoEllipsoids(
        roles["positive"], roles["negative"], None, roles["norm"].name, objective["t"][0, 0]
    )


def _role(cone: Cone) -> str | None:
    head, constant = cone.head.terms, cone.head.constant[0]
    if cone.tail.terms.keys() != {"w"} or np.count_nonzero(cone.tail.constant):
        return None
    if head.keys() == {"w", "b"} and constant == -1:
        return {-1.0: "positive", 1.0: "negative"}.get(head["b"][0, 0])
    plain = head.keys() == {"t"} and head["t"][0, 0] == 1 and constant == 0 and cone.weight == 1
    return "norm" if plain and _is_identity(cone.tail.terms["w"]) else None


def _is_identity(matrix: Matrix) -> bool:
    n = matrix.shape[1]
    entries = matrix if isinstance(matrix, np.ndarray) else matrix.data
    square = matrix.shape[0] == n == np.count_nonzero(entries)
    return bool(square and np.count_nonzero(matrix.diagonal() == 1) == n)


def _ellipsoid(cone: Cone) -> Ellipsoid:
    factor = dense(cone.tail.terms["w"]).T
    return Ellipsoid(factor, cone.weight, cone.gram or cache(partial(gram, factor)))
