"""Make a point's integers whole, and judge that very point.

The integers are put into the constraints as constants first. Otherwise the M of x ≤ M·z would count
as the constraint's scale, and would excuse an error in x that is M times too large.
"""

from dataclasses import replace

import numpy as np

from socp_margin._util.types import Array
from socp_margin.conic.check import ROUNDING, Errors, errors_of, largest_ratio
from socp_margin.conic.standard import StandardForm

# A ray is stretched by at most this factor in search of whole steps.
_LONGEST_STEP = 1000


class Rounded:
    """A point whose integers are rounded, and the program that they leave for the other variables.

    Attributes
    ----------
    x
        The point.
    rest
        The form in the continuous variables, with the constraints that use any of them.
    fits_integers
        Whether the other constraints hold, so that solving ``rest`` could repair the point.
    errors
        The violations of all the constraints, and the largest relative one.
    """

    def __init__(self, form: StandardForm, x: Array, tol: float) -> None:
        cones, free = form.cones, ~form.integers
        whole = np.where(free, 0.0, np.rint(x)) + 0.0  # Adding zero turns −0 into 0.
        self.x = np.where(free, x, whole)
        G = form.G[:, free]
        has_free = cones.total(abs(G).sum(axis=1)) > 0
        rows = np.flatnonzero(has_free[cones.owners])

        # A wild answer may overflow. Its error is then infinite, which is the right verdict.
        with np.errstate(all="ignore"):
            h = form.G @ whole + form.h
            sizes = abs(form.G) @ np.abs(whole) + np.abs(form.h)
            h[np.abs(h) < ROUNDING * sizes] = 0.0
            violations = cones.violations(form.G @ self.x + form.h)
            # No coefficient enlarges this unit, so that a miss by one whole step always counts.
            units = np.minimum(cones.largest(sizes), 1.0)
            excess = violations - ROUNDING * cones.largest(sizes)
            integer_error = largest_ratio(excess[~has_free], units[~has_free])
            self.rest = replace(
                form.restricted(rows),
                variables={"x": G.shape[1]},
                c=form.c[free],
                offset=form.offset + float(form.c @ whole),
                G=G[rows],
                h=h[rows],
                F=form.F[:, free],
                f=form.F @ whole + form.f,
                integers=form.integers[free],
            )
        self.fits_integers = integer_error <= tol
        free_error = errors_of(self.rest, x[free], None, tol).primal
        self.errors = Errors(violations, max(integer_error, free_error))


def whole_ray(form: StandardForm, ray: Array) -> Array | None:
    """A multiple of the ray that moves each integer by a whole step, if a short one does."""
    steps = ray[form.integers & (ray != 0)]
    if not len(steps):
        return ray
    for factor in np.arange(1, _LONGEST_STEP + 1) / np.abs(steps).min():
        if np.allclose(factor * steps, np.rint(factor * steps), rtol=ROUNDING, atol=0):
            return np.asarray(np.where(form.integers, np.rint(factor * ray), factor * ray))
    return None
