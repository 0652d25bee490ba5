"""Guess, with no solver, how large a program's squares are at its optimum."""

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import norm
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.rewriting import Point
from socp_margin.conic.standard import StandardForm

# Beside a constraint, the squares count for this much. Any weight from 0.01 to 0.1 does as well.
_WEIGHT = 0.1
# Only the order of magnitude matters.
_ITERATIONS = 200


def point_with_large_squares(program: ConicProgram) -> Point | None:
    """A point at which to balance the squares' cone, if the constraints keep them above 1.

    It is a least-squares fit of the equations, of the inequalities that 0 breaks, and of the
    squares themselves. Smaller squares are no guide, since the costs may still push them up.
    """
    from scipy.sparse.linalg import lsqr

    if program.squares is None:
        return None
    form = StandardForm.of(program)
    cones = form.cones
    linear = np.arange(cones.linear)
    lengths = np.sqrt((form.G[linear] ** 2).sum(axis=1))
    binding = linear[((linear < cones.zero) | (form.h[linear] < 0)) & (lengths > 0)]
    longest = np.sqrt((form.F**2).sum(axis=1).max(initial=0.0)) or 1.0
    weights = np.append(1 / lengths[binding], np.full(len(form.f), _WEIGHT / longest))
    matrix = sparse.diags_array(weights) @ sparse.vstack([form.G[binding], form.F])
    x = lsqr(matrix, -weights * np.append(form.h[binding], form.f), iter_lim=_ITERATIONS)[0]
    return form.values(x) if norm(form.F @ x + form.f) > 1 else None
