"""Put any program in well-scaled variables, and take values and multipliers back."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Matrix
from socp_margin.conic.standard import StandardForm

_SWEEPS = 8


@dataclass(frozen=True, eq=False)
class Rescaling:
    """A change of variables x = origin + columns·x′, with a factor for each row and the objective.

    The rows of one cone share their factor, so the cone stays a cone.
    """

    origin: Array
    columns: Array
    rows: Array
    objective: float

    @classmethod
    def around(cls, form: StandardForm, origin: Array, *, equilibrate: bool) -> Self:
        """Measure from a point, in steps that are about as long as it is far from feasible.

        A constraint that is much farther away shrinks, so that a bound of 1e19 is harmless.
        """
        cones, G, slack = form.cones, abs(form.G), form.G @ origin + form.h
        columns = np.ones(len(origin))
        for _ in range(_SWEEPS if equilibrate else 0):  # Ruiz's method, with the costs as a row
            rows = 1 / _or_one(cones.largest(_largest(G * columns, 1)))[cones.owners]
            columns = columns / np.sqrt(_or_one(_largest(G * columns * rows[:, None], 0)))
        norms = cones.largest(_largest(G * columns, 1))
        used = norms > 0
        away = (cones.violations(slack)[used] / norms[used]).max(initial=0.0)
        if origin.any():
            step = max(away, min(float(np.abs(origin / columns).max()), 1.0))
        else:
            walls = cones.largest(np.abs(slack))[used] / norms[used]
            step = away or (walls[walls > 0].min() if walls.any() else 1.0)
        rows = 1 / _or_one(np.maximum(step * norms, cones.largest(np.abs(slack))))[cones.owners]
        costs = float(np.abs(step * columns * form.c).max(initial=0.0))
        return cls(origin, step * columns, rows, 1 / (costs or 1.0))

    def apply(self, form: StandardForm) -> StandardForm:
        """The equivalent form in x′."""
        G = sparse.csr_array(form.G * self.columns * self.rows[:, None])
        h = self.rows * (form.G @ self.origin + form.h)
        return replace(form, c=self.objective * self.columns * form.c, offset=0.0, G=G, h=h)

    def point(self, x: Array) -> Array:
        """x, from x′."""
        return self.origin + self.direction(x)

    def direction(self, ray: Array) -> Array:
        """A direction in x, from one in x′."""
        return self.columns * ray

    def multipliers(self, z: Array) -> Array:
        """The multipliers of the original rows."""
        return self.rows * z / self.objective


def _largest(matrix: Matrix, axis: int) -> Array:
    if not matrix.shape[axis] or not matrix.shape[1 - axis]:
        return np.zeros(matrix.shape[1 - axis])
    return np.asarray(sparse.csr_array(matrix).max(axis=axis).toarray().ravel())


def _or_one(sizes: Array) -> Array:
    return np.where(sizes > 0, sizes, 1.0)
