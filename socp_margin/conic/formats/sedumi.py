"""SeDuMi's MATLAB format: minimise cᵀx subject to Ax = b and x in K."""

from typing import BinaryIO

import numpy as np
from scipy import sparse

from socp_margin.conic.standard import StandardForm


def write(program: StandardForm, stream: BinaryIO) -> None:
    """x is the program's variables, which are free, then a slack for each row of each cone.

    The format has no place for a constant in the objective, so that is saved beside it as c0.
    """
    from scipy.io import savemat

    sizes = {
        kind: [len(s.rows) for s in program.segments if s.kind == kind]
        for kind in ("zero", "nonnegative", "cone")
    }
    slacks = sparse.eye_array(len(program.h), format="csc")[:, sum(sizes["zero"]) :]
    cones = {
        "f": float(len(program.columns)),
        "l": float(sum(sizes["nonnegative"])),
        "q": np.array([sizes["cone"]], dtype=float),
    }
    content = {
        "A": sparse.csc_matrix(sparse.hstack([program.G, -slacks])),
        "b": -program.h,
        "c": np.r_[program.c, np.zeros(slacks.shape[1])],
        "c0": program.offset,
        "K": cones,
    }
    savemat(stream, content, oned_as="column")
