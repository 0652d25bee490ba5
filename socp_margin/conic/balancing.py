"""Balance the two factors of each rotated cone, which no scaling of rows or columns can do.

A cone with head a and a tail row b says (a + b)(a − b) ≥ ‖the other rows‖². Where one factor is far
larger than the other, a and b nearly cancel and a solver loses the digits of the smaller. Dividing
the one and multiplying the other by the same number leaves the cone as it was.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import EPS
from socp_margin._util.types import Array, Matrix
from socp_margin.conic.standard import StandardForm

# A cone whose factors are within this ratio is left alone.
_BALANCED_WITHIN = 100.0


@dataclass(frozen=True, eq=False)
class Balancing:
    """A symmetric matrix that mixes the rows of a form, and maps each cone onto itself."""

    matrix: Matrix

    @classmethod
    def at(cls, form: StandardForm, x: Array, z: Array | None) -> Self | None:
        """The balancing at a point and its multipliers, or None if no cone needs one."""
        cones = form.cones
        # Multipliers mirror the slack at an optimum, and still have a direction at a cone's tip.
        guides = [form.G @ x + form.h] + ([] if z is None else [z - 2 * cones.tails(z)])
        with np.errstate(all="ignore"):
            directions = [
                np.nan_to_num(guide / cones.largest(np.abs(guide))[cones.owners])
                for guide in map(cones.into_dual_cone, guides)
            ]
        direction = np.mean(directions, axis=0)
        partners = cones.longest_tail_rows(direction)
        a, b = direction[cones.heads], direction[partners]
        ratios = (a + b + EPS) / (a - b + EPS)
        lopsided = (np.maximum(ratios, 1 / ratios) > _BALANCED_WITHIN) & (cones.sizes > 2)
        if not lopsided.any():
            return None

        heads, partners = cones.heads[lopsided], partners[lopsided]
        angles = -np.log(ratios[lopsided]) / 2
        diagonal = np.ones(len(form.h))
        diagonal[heads] = diagonal[partners] = np.cosh(angles)
        mixing = sparse.csr_array((np.sinh(angles), (heads, partners)), shape=(len(form.h),) * 2)
        return cls(sparse.csr_array(sparse.diags_array(diagonal) + mixing + mixing.T))

    def apply(self, form: StandardForm) -> StandardForm:
        """The equivalent form, in the same variables."""
        return replace(form, G=sparse.csr_array(self.matrix @ form.G), h=self.matrix @ form.h)

    def multipliers(self, z: Array) -> Array:
        """The multipliers of the original rows."""
        return np.asarray(self.matrix @ z)
