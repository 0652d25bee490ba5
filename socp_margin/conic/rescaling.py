"""Put any program in well-scaled variables, and take values and multipliers back."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array, Mask, Matrix
from socp_margin.conic.cones import Cones
from socp_margin.conic.standard import StandardForm

# Each sweep of Ruiz's method about halves the decades between the columns' sizes, so few suffice.
_RUIZ_SWEEPS = 8


@dataclass(frozen=True, eq=False)
class Rescaling:
    """A change of variables x = origin + columns·x′, with a factor for each row and the objective.

    The rows of one cone share their factor, so the cone stays a cone. Squares are expanded
    about the point where their rows are ``centre``, if that is given, so that only their curvature
    is left in them. That balances the cone which may stand in for them.

    An integer variable keeps its unit, and its origin is whole.
    """

    origin: Array
    columns: Array
    rows: Array
    objective: float
    centre: Array | None = None

    @classmethod
    def around(cls, form: StandardForm, origin: Array, *, equilibrate: bool) -> Self:
        """Measure from a point, in steps that are about as long as it is far from feasible.

        A constraint that is much farther away shrinks, so that a bound of 1e19 is harmless.
        """
        cones, abs_G, abs_F = form.cones, abs(form.G), abs(form.F)
        origin = np.where(form.integers, np.rint(origin), origin)
        columns = np.ones(len(origin))
        if equilibrate:
            columns = _ruiz_columns(abs_G, abs_F, cones, form.integers)
        centre = form.F @ origin + form.f
        roots = _largest(abs_F, axis=0)  # A column's curvature is about the square of this.

        # Dividing by a constraint's largest coefficient turns its slack into a distance in x.
        slack = form.G @ origin + form.h
        slack_sizes = cones.largest(np.abs(slack))
        norms = cones.largest(_largest(abs_G * columns, axis=1))
        used = norms > 0
        infeasibility = (cones.violations(slack)[used] / norms[used]).max(initial=0.0)
        if form.has_integers:
            step = 1.0
        elif origin.any():
            step = max(infeasibility, min(float(np.abs(origin / columns).max()), 1.0))
        elif infeasibility:
            step = infeasibility
        else:
            # Zero is feasible and has no size, so the step is the way to the nearest constraint,
            # or to where the squares vanish.
            distances = slack_sizes[used] / norms[used]
            if roots.any():
                distances = np.append(distances, np.abs(centre).max() / (columns * roots).max())
            step = distances[distances > 0].min() if distances.any() else 1.0

        rows = 1 / _or_one(np.maximum(step * norms, slack_sizes))[cones.owners]
        columns = step * columns
        costs = np.abs(columns * form.gradient(origin))
        curvatures = np.square(columns * roots)
        largest_cost = float(np.maximum(costs, curvatures).max(initial=0.0))
        return cls(origin, columns, rows, objective=1 / (largest_cost or 1.0), centre=centre)

    @classmethod
    def to_squares(cls, form: StandardForm) -> Self:
        """Measure in the units of a least-squares fit, in which f and F's columns have length 1."""
        length, lengths = norm(form.f), np.sqrt((form.F**2).sum(axis=0))
        columns = length / np.where(lengths > 0, lengths, lengths.max() or length)
        cones, abs_G = form.cones, abs(form.G)
        sizes = cones.largest(np.maximum(_largest(abs_G * columns, axis=1), np.abs(form.h)))
        largest_cost = max(length**2, float(np.abs(columns * form.c).max()))
        rows = 1 / _or_one(sizes)[cones.owners]
        return cls(np.zeros_like(columns), columns, rows, objective=1 / largest_cost)

    @classmethod
    def to_units(cls, form: StandardForm, units: Array) -> Self:
        """Measure each variable in its unit, and each constraint and the cost by their terms."""
        terms = form.cones.largest(abs(form.G) @ units + np.abs(form.h))[form.cones.owners]
        cost = float(np.abs(form.c) @ units + np.square(abs(form.F) @ units + np.abs(form.f)).sum())
        return cls(
            np.zeros_like(units), units, rows=1 / _or_one(terms), objective=1 / (cost or 1.0)
        )

    def apply(self, form: StandardForm) -> StandardForm:
        """The equivalent form in x′."""
        G = sparse.csr_array(form.G * self.columns * self.rows[:, None])
        h = self.rows * (form.G @ self.origin + form.h)
        c, F, f = form.c, form.F, form.f
        if form.has_squares:
            centre = np.zeros_like(f) if self.centre is None else self.centre
            root = math.sqrt(self.objective)
            f = root * (F @ self.origin + f - centre)
            c = c + 2 * (F.T @ centre)
            F = sparse.csr_array(F * (root * self.columns))
        return replace(form, c=self.objective * self.columns * c, offset=0.0, G=G, h=h, F=F, f=f)

    def point(self, x: Array) -> Array:
        """x, from x′."""
        return self.origin + self.direction(x)

    def direction(self, ray: Array) -> Array:
        """A direction in x, from one in x′."""
        return self.columns * ray

    def value(self, form: StandardForm, scaled: float) -> float:
        """A value of the form's objective, from one of the equivalent form's."""
        at_origin = self.apply(form).objective_at(np.zeros_like(self.origin))
        return form.objective_at(self.origin) + (scaled - at_origin) / self.objective

    def multipliers(self, z: Array) -> Array:
        """The multipliers of the original rows."""
        return self.rows * z / self.objective

    def slopes(self, y: Array) -> Array:
        """The slopes of the original squares."""
        y = y / math.sqrt(self.objective)
        return y if self.centre is None else y + 2 * self.centre


def _ruiz_columns(abs_G: Matrix, abs_F: Matrix, cones: Cones, kept: Mask) -> Array:
    """Column factors that bring the largest entry of each column and constraint near to 1.

    The squares count as one more cone, since they too share a factor. The ``kept`` have 1.
    """
    if abs_F.nnz:
        abs_G = sparse.vstack([abs_G, abs_F], format="csr")
        cones = replace(cones, sizes=np.append(cones.sizes, abs_F.shape[0]))
    columns = np.ones(abs_G.shape[1])
    for _ in range(_RUIZ_SWEEPS):
        scaled = abs_G * columns
        rows = 1 / _or_one(cones.largest(_largest(scaled, axis=1)))[cones.owners]
        columns = columns / np.sqrt(_or_one(_largest(scaled * rows[:, None], axis=0)))
        columns[kept] = 1.0
    return columns


def _largest(matrix: Matrix, axis: int) -> Array:
    """The maximum along an axis, or zeros for an empty matrix, which SciPy refuses."""
    if 0 in matrix.shape:
        return np.zeros(matrix.shape[1 - axis])
    return np.asarray(sparse.csr_array(matrix).max(axis=axis).toarray().ravel())


def _or_one(sizes: Array) -> Array:
    return np.where(sizes > 0, sizes, 1.0)
