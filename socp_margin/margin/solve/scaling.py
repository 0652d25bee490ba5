"""Changes of variables that let general solvers work on raw data.

Rescaling the features would change the classifier. These changes rescale the unknowns instead, and
leave the problem as it was.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from socp_margin._util.linalg import absorb, norm
from socp_margin._util.types import Array, Matrix
from socp_margin.conic import Backend, ConicProgram
from socp_margin.conic.transform import homogenise, magnify, map_blocks, scaled, substitute
from socp_margin.data.labels import Side
from socp_margin.geometry.ellipsoids import Pair
from socp_margin.geometry.pair.envelope import solve_envelope
from socp_margin.margin.classes import Classes

# Whitening fills in the triangular blocks. Below this size that costs next to nothing.
_SMALL = 100
# A solver that met its own tolerance but failed the check is asked for three more digits.
_TIGHTENING = 1e-3
# The grid of ridges, in powers of ten: from just above the largest variance to far below the
# smallest. It can be coarse, because a scaling needs only the order of magnitude.
_RIDGE_ABOVE = 1
_RIDGE_BELOW = 7
_RIDGE_STEP = 1.5
# These blocks have no constant, so they would shrink with w.
_MAGNIFIED = frozenset({"norm", "l1", "signs"})


@dataclass(frozen=True, eq=False)
class Scaling:
    """A change of variables, w = matrix @ w′ and t = t′/length, to w′ and t′ of order one."""

    matrix: Matrix
    length: float

    @classmethod
    def uniform(cls, pair: Pair) -> Self:
        """One unit for every feature."""
        length = norm(pair.d) or 1.0
        return cls(sparse.eye_array(len(pair.d), format="csr") / length, length)

    @classmethod
    def whitening(cls, pair: Pair, length: float) -> Self:
        """The change that makes the three cones, taken together, round.

        It is R⁻¹, for R from the QR factorisation of their stacked tails [length·I; κ₁F₁ᵀ; κ₂F₂ᵀ].
        """
        triangle = length * np.eye(len(pair.d))
        for ellipsoid in (pair.first, pair.second):
            triangle = absorb(triangle, ellipsoid.kappa * ellipsoid.dense.factor.T)
        return cls(lapack.dtrtri(triangle)[0], length)

    @classmethod
    def for_embedding(cls, classes: Classes, kappas: Sequence[float], *, whiten: bool) -> Self:
        """The whitening, or only a unit for each feature, which fills in no block."""
        kappas = _widest(classes, kappas)
        length = _typical_length(classes.working.pair(kappas)) * classes.unit
        if whiten and classes.reduced is None:
            return cls.whitening(classes.pair(kappas), length)
        spreads = np.hypot(
            kappas[Side.POSITIVE] * classes.positive.covariance.deviations,
            kappas[Side.NEGATIVE] * classes.negative.covariance.deviations,
        )
        return cls(sparse.diags_array(1 / np.hypot(length, spreads), format="csr"), length)

    def apply(self, program: ConicProgram) -> ConicProgram:
        """Any program in w′ and t′. The objective and the blocks in w alone grow by ``length``."""
        change = self._change(program.variables)
        blocks = map_blocks(program, lambda part: substitute(part, change))
        objective = scaled(substitute(program.objective, change), self.length)
        program = replace(program, objective=objective, blocks=blocks)
        return magnify(program, self.length, _MAGNIFIED)

    def values(self, found: Mapping[str, Any]) -> dict[str, Any]:
        """Every variable of the original program, from those of the scaled one."""
        values = dict(found)
        for name, matrix in self._change(found).items():
            restored = matrix @ np.atleast_1d(values[name])
            values[name] = float(restored[0]) if name == "t" else restored
        return values

    def duals(self, found: Mapping[str, Array], *, is_ray: bool) -> dict[str, Array]:
        """The original program's multipliers. A ray does not grow with the objective."""
        unit = 1.0 if is_ray else 1 / self.length
        return {
            name: unit * (self.length if name in _MAGNIFIED else 1.0) * multipliers
            for name, multipliers in found.items()
        }

    def _change(self, names: Container[str]) -> dict[str, Matrix]:
        """The matrix that gives each of these variables from its scaled one, if it is scaled."""
        unit = 1 / self.length
        change = {"w": self.matrix, "t": np.array([[unit]])}
        if "abs_w" in names:
            change["abs_w"] = unit * sparse.eye_array(self.matrix.shape[0], format="csr")
        return {name: matrix for name, matrix in change.items() if name in names}

    def invert(self, w: Array) -> Array:
        """w, from w′."""
        return np.asarray(self.matrix @ w)


class Attempt(NamedTuple):
    """A form of the program, the scaling that gave it, and a factor on the tolerance."""

    program: ConicProgram
    scaling: Scaling | None = None
    tightening: float = 1.0


def attempts(
    backend: Backend, program: ConicProgram, classes: Classes, kappas: Sequence[float]
) -> Iterator[Attempt]:
    """Equivalent forms of the centred program, to try in turn until an answer passes the check."""
    if backend.conditioning == "never":
        yield Attempt(program)
        return
    pair = classes.pair(_widest(classes, kappas))
    plain_first = backend.conditioning == "if needed" and len(pair.d) > _SMALL
    if plain_first:
        yield _plain(program, pair)
    # Maximising the margin under ‖w‖ ≤ 1 is always feasible, so the solver cannot mistake a
    # narrow margin for none.
    whitening = Scaling.whitening(pair, _typical_length(pair))
    widest = homogenise(whitening.apply(program), "t", "margin")
    yield Attempt(widest, whitening)
    yield Attempt(widest, whitening, tightening=_TIGHTENING)
    if not plain_first:
        yield _plain(program, pair)


def _plain(program: ConicProgram, pair: Pair) -> Attempt:
    """The program in one unit for every feature, which keeps it as sparse as it was."""
    uniform = Scaling.uniform(pair)
    return Attempt(uniform.apply(program), uniform)


def _widest(classes: Classes, kappas: Sequence[float]) -> list[float]:
    """The largest κ in each class. With it, a class's mixture stands in for its subgroups."""
    members = list(zip(classes.members, kappas, strict=True))
    return [max(kappa for member, kappa in members if member.side == side) for side in Side]


def _typical_length(pair: Pair) -> float:
    """The distance between the means along a good direction, which sets the size of w.

    It is dᵀu for the best of a grid of ridge directions u: about 1/‖w‖ for a w with wᵀd = 1.
    """
    if not pair.d.any():
        return float(pair.scale.max()) or 1.0
    sizes = np.log10(pair.scale[pair.scale > 0])
    candidates = []
    highest, lowest = 2 * sizes.max() + _RIDGE_ABOVE, 2 * sizes.min() - _RIDGE_BELOW
    for exponent in np.arange(highest, lowest, -_RIDGE_STEP):
        y = solve_envelope(pair, 10.0**exponent, 0.0).y
        u = y / norm(y)
        length = float(u @ pair.d)
        margin = length - norm(pair.first.project(u)) - norm(pair.second.project(u))
        if length > 0:
            # Among directions that do not separate, prefer the one that comes nearest.
            candidates.append((margin if margin > 0 else margin / length, length))
        # Once the margin has fallen to half of the best, smaller ridges are not worth trying.
        if len(candidates) > 1 and max(candidates)[0] > max(2 * margin, 0.0):
            break
    _, length = max(candidates)
    return length
