"""Changes of variables that let general solvers work on raw data.

Rescaling the features would change the classifier. These rescale the unknowns, and leave the
objective as it was.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from socp_margin._util.linalg import absorb, norm
from socp_margin._util.types import Array, Matrix
from socp_margin.conic import Backend, ConicProgram
from socp_margin.conic.transform import homogenise, magnify, map_blocks, scaled, substitute
from socp_margin.geometry.ellipsoids import Pair
from socp_margin.geometry.pair.envelope import solve_envelope
from socp_margin.margin.classes import Classes

# Whitening fills in the triangular blocks. Below this size that costs next to nothing.
_SMALL = 100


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
        """R⁻¹, for R from the QR factorisation of [L·I; F₁ᵀ; F₂ᵀ]."""
        triangle = length * np.eye(len(pair.d))
        for side in (pair.first, pair.second):
            triangle = absorb(triangle, side.kappa * side.dense.factor.T)
        return cls(lapack.dtrtri(triangle)[0], length)

    @classmethod
    def for_embedding(cls, classes: Classes, kappas: Sequence[float], *, whiten: bool) -> Self:
        """The whitening, or only a unit for each feature, which fills in no block."""
        kappas = _widest(classes, kappas)
        length = _typical_length(classes.working.pair(kappas)) * classes.unit
        if whiten and classes.reduced is None:
            return cls.whitening(classes.pair(kappas), length)
        spreads = (
            kappas[0] * classes.positive.covariance.deviations,
            kappas[1] * classes.negative.covariance.deviations,
        )
        return cls(
            sparse.diags_array(1 / np.hypot(length, np.hypot(*spreads)), format="csr"), length
        )

    def apply(self, program: ConicProgram) -> ConicProgram:
        """Any program in w′ and t′. The objective and the blocks in w alone grow by ``length``."""
        change = self._change
        blocks = map_blocks(program, lambda part: substitute(part, change))
        objective = scaled(substitute(program.objective, change), self.length)
        return magnify(
            replace(program, objective=objective, blocks=blocks),
            self.length,
            {"norm", "l1", "signs"},
        )

    def values(self, found: Mapping[str, Any]) -> dict[str, Any]:
        """Every variable of the original program, from those of the scaled one."""
        values = dict(found)
        for name in self._change.keys() & values.keys():
            restored = self._change[name] @ np.atleast_1d(values[name])
            values[name] = float(restored[0]) if name == "t" else restored
        return values

    @property
    def _change(self) -> dict[str, Matrix]:
        unit = 1 / self.length
        sizes = unit * sparse.eye_array(self.matrix.shape[0], format="csr")
        return {"w": self.matrix, "t": np.array([[unit]]), "abs_w": sizes}

    def invert(self, w: Array) -> Array:
        """w, from w′."""
        return np.asarray(self.matrix @ w)


class Attempt(NamedTuple):
    """A form of the program, the way back from it, and how much to tighten the solver's aim."""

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
    uniform = Scaling.uniform(pair)
    plain_first = backend.conditioning == "if needed" and len(pair.d) > _SMALL
    if plain_first:
        yield Attempt(uniform.apply(program), uniform)
    # Maximising the margin under ‖w‖ ≤ 1 is always feasible, so the solver cannot mistake a
    # narrow margin for none.
    whitening = Scaling.whitening(pair, _typical_length(pair))
    widest = homogenise(whitening.apply(program), "t", "margin")
    yield Attempt(widest, whitening)
    yield Attempt(widest, whitening, 1e-3)
    if not plain_first:
        yield Attempt(uniform.apply(program), uniform)


def _widest(classes: Classes, kappas: Sequence[float]) -> list[float]:
    """The largest κ in each class. With it, a class's mixture stands in for its subgroups."""
    sides = list(zip((member.side for member in classes.members), kappas, strict=True))
    return [max(kappa for side, kappa in sides if side == own) for own in (0, 1)]


def _typical_length(pair: Pair) -> float:
    """L = dᵀu for the best ridge direction u on a grid: about 1/‖w‖ for a w with wᵀd = 1."""
    if not pair.d.any():
        return float(pair.scale.max()) or 1.0
    sizes = np.log10(pair.scale[pair.scale > 0])
    candidates = []
    for exponent in np.arange(2 * sizes.max() + 1, 2 * sizes.min() - 7, -1.5):
        y = solve_envelope(pair, 10.0**exponent, 0.0).y
        u = y / norm(y)
        length = float(u @ pair.d)
        margin = length - norm(pair.first.project(u)) - norm(pair.second.project(u))
        if length > 0:
            # Among directions that do not separate, prefer the one that comes nearest.
            candidates.append((margin if margin > 0 else margin / length, length))
        if len(candidates) > 1 and max(candidates)[0] > max(2 * margin, 0.0):
            break
    return max(candidates)[1]
