"""Read ellipsoids out of a program, and write their distance back as its solution."""

import math
from collections.abc import Sequence

import numpy as np

from socp_margin._util.linalg import dense, norm
from socp_margin._util.types import Array, Matrix
from socp_margin.conic import Backend, Cone, ConicProgram, Options, RawResult, Termination
from socp_margin.errors import InputError
from socp_margin.geometry.budget import Budget
from socp_margin.geometry.ellipsoids import Bracket, Ellipsoid, Pair, Plane
from socp_margin.geometry.hulls.bounds import HullBracket, Hulls
from socp_margin.geometry.orthant.bounds import Orthant, OrthantBracket
from socp_margin.geometry.program import DistanceProgram
from socp_margin.geometry.shapes import Factored


class DistanceProblem:
    """A program of the margin problem's shape, seen as two ellipsoids or two hulls of them.

    ``names`` are those of the norm's cone and then of the ellipsoids'. ``mean`` is the centre of
    the positive class, and ``cost`` is that of t. An ``orthant`` restricts and measures w.
    ``carried`` says that the program carried its bodies, so that the geometric check will judge it.
    """

    def __init__(
        self,
        bodies: Pair | Hulls,
        names: Sequence[str],
        mean: Array,
        cost: float,
        orthant: Orthant | None = None,
        *,
        carried: bool = False,
    ) -> None:
        self.bodies = bodies
        self.names = names
        self.mean = mean
        self.cost = cost
        self.orthant = orthant
        self.carried = carried

    def result(
        self,
        bracket: Bracket | HullBracket | OrthantBracket,
        budget: Budget,
        limit: str | None,
        iterates: Array | None = None,
    ) -> RawResult:
        """The bracket as a solver's result. ``limit`` names what stopped it early, if anything."""
        values = {}
        if bracket.u is not None and not bracket.touching:
            w, b = Plane.along(bracket.u, bracket.lower, self.mean, bracket.reaches[0])
            values = {"t": np.array([norm(w)]), "w": w, "b": np.array([b])}
        if bracket.touching:
            termination, words = Termination.INFEASIBLE, "the ellipsoids meet"
        elif limit is not None:
            termination, words = Termination.LIMIT, limit
        else:
            termination, words = Termination.CONVERGED, "converged"
        return RawResult(
            termination,
            values,
            solver_status=words,
            iterations=budget.iterations,
            duals=self._duals(bracket),
            iterates=iterates,
            solver_seconds=budget.seconds,
        )

    def _duals(self, bracket: Bracket | HullBracket | OrthantBracket) -> dict[str, Array]:
        """The multipliers that the closest points give, or the ray if they are one point."""
        if bracket.upper == math.inf:
            return {}
        if isinstance(bracket, OrthantBracket) or (self.carried and isinstance(bracket, Bracket)):
            # The check needs only the points, from which all the other multipliers follow.
            return dict(zip(self.names[1:], bracket.balls, strict=True))
        apart = bracket.d - bracket.offsets[0] - bracket.offsets[1]
        length = 0.0 if bracket.touching else norm(apart)
        price = self.cost / length if length else 1.0
        # Each cone's multiplier is size·(head, −tail). The norm's cone comes first.
        cones = [(price, length, apart if length else 0 * apart)]
        cones += [(price * w, 1.0, a) for w, a in zip(bracket.weights, bracket.balls, strict=True)]
        duals = {}
        for name, (size, head, tail) in zip(self.names, cones, strict=True):
            dual = np.empty(len(tail) + 1)
            dual[0] = size * head
            np.multiply(tail, -size, out=dual[1:])
            duals[name] = dual
        return duals


class GeometricBackend(Backend):
    """A backend for the margin program alone, taken as it is: geometry needs no conditioning."""

    conditioning = "never"
    packages = ("numpy", "scipy")

    def __init__(self) -> None:
        self._last: tuple[ConicProgram, DistanceProblem | None] | None = None

    def unsupported(self, program: ConicProgram) -> str | None:
        if self._read(program) is None:
            return (
                "the program is not 'minimise t ≥ ‖w‖ subject to a cone for each class or "
                "subgroup'. Added blocks rule that out. So do signs and l1_ratio, which only "
                "native takes, in a MarginProblem without subgroups. Use a general backend such "
                "as clarabel."
            )
        return None

    def read(self, program: ConicProgram, options: Options) -> DistanceProblem:
        """The ellipsoids of a program that this backend supports."""
        require_no_options(options)
        problem = self._read(program)
        if problem is None:
            raise InputError(f"Cannot solve this program: {self.unsupported(program)}")
        return problem

    def _read(self, program: ConicProgram) -> DistanceProblem | None:
        # Both ``unsupported`` and ``solve`` need the program read, and once is enough.
        if self._last is None or self._last[0] is not program:
            self._last = program, _recognise(program)
        return self._last[1]


def require_no_options(options: Options) -> None:
    """Refuse the options that are meant for some solver of another backend."""
    if options.extra:
        raise InputError(
            f"Unknown options {sorted(options.extra)}. The geometric backends take only tol, "
            "max_iter and time_limit."
        )


def _recognise(program: ConicProgram) -> DistanceProblem | None:
    """The bodies that a program carries or that its blocks describe, if there are any."""
    if isinstance(program, DistanceProgram) and program.bodies is not None:
        mean = program.bodies.d / 2
        return DistanceProblem(
            program.bodies, program.names, mean, cost=1.0, orthant=program.orthant, carried=True
        )
    variables = program.variables
    if variables.keys() != {"t", "w", "b"} or variables["t"] or variables["b"]:
        return None
    objective = program.objective.terms
    if program.has_squares or objective.keys() != {"t"} or not objective["t"][0, 0] > 0:
        return None
    roles: dict[str | None, list[Cone]] = {}
    for block in program.blocks:
        if not isinstance(block, Cone):
            return None
        roles.setdefault(_role(block), []).append(block)
    if roles.keys() != {"norm", "positive", "negative"} or len(roles["norm"]) > 1:
        return None
    cones = roles["positive"] + roles["negative"]
    split = len(roles["positive"])
    # A negative cone's head holds minus its mean, so that class is mirrored already.
    means = np.array([dense(cone.head.terms["w"])[0] for cone in cones])
    first, second = means[:split].mean(axis=0), means[split:].mean(axis=0)
    d = first + second
    ellipsoids = [_ellipsoid(cone) for cone in cones]
    centred = np.vstack([means[:split] - first, means[split:] - second]) + d / 2
    bodies = Pair(d, *ellipsoids) if len(cones) == 2 else Hulls(d, centred, ellipsoids, split)
    names = [cone.name for cone in roles["norm"] + cones]
    return DistanceProblem(bodies, names, mean=first, cost=objective["t"][0, 0])


def _role(cone: Cone) -> str | None:
    """Which of the margin program's cones this is, judged by its form and not by its name."""
    head = cone.head.terms
    constant = cone.head.constant[0]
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
    return Ellipsoid(Factored(factor, cone.gram() if cone.gram else None), cone.weight)
