"""``max_features`` as integer variables and blocks, in the perspective form.

Column j has a binary zⱼ, and rⱼ = t·zⱼ. Then t ≥ ‖w‖ with no weight outside the chosen columns is

    ‖wⱼ‖² ≤ sⱼ·rⱼ  and  Σ sⱼ ≤ t,

which says t² ≥ Σ ‖wⱼ‖²/zⱼ. A fractional zⱼ thus makes a weight dearer, so the relaxation is far
tighter than that of |wⱼ| ≤ M·zⱼ alone. The product t·zⱼ is linear given a bound on t.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Indices
from socp_margin.conic import Affine, Cone, ConicProgram, Linear
from socp_margin.margin.conditions import CHOSEN
from socp_margin.margin.weight_bounds import Ceiling

# The names of r and s. They are in the ceiling's unit, so that they are of order one.
_PRODUCT = "chosen_t"
_PART = "part_of_t"


def with_limit(
    program: ConicProgram, count: int, columns: Indices, ceiling: Ceiling, shares: Array
) -> ConicProgram:
    """The program with weights in at most ``count`` columns, given the bounds |wᵢ| ≤ sharesᵢ·t."""
    m = int(columns.max()) + 1
    return program.with_blocks(
        *_linear_blocks(count, columns, ceiling, shares),
        *_cones(columns, ceiling.unit),
        variables={CHOSEN: m, _PRODUCT: m, _PART: m},
        integers={CHOSEN: True},
    )


def _linear_blocks(
    count: int, columns: Indices, ceiling: Ceiling, shares: Array
) -> Iterator[Linear]:
    m = int(columns.max()) + 1
    eye, ones, top = sparse.eye_array(m, format="csr"), np.ones(m), ceiling.times
    t = np.full((m, 1), 1 / ceiling.unit)
    yield Linear("max_features", Affine({CHOSEN: -ones}, count))
    yield Linear("chosen.lower", Affine({CHOSEN: eye}))
    yield Linear("chosen.upper", Affine({CHOSEN: -eye}, 1.0))
    yield Linear("chosen_t.off", Affine({CHOSEN: top * eye, _PRODUCT: -eye}))
    yield Linear("chosen_t.on", Affine({_PRODUCT: eye, "t": -t, CHOSEN: -top * eye}, top))
    yield Linear("chosen_t.upper", Affine({"t": t, _PRODUCT: -eye}))
    # This is the limit times t. It keeps the relaxation tight however loose the ceiling is.
    yield Linear("chosen_t.sum", Affine({"t": count / ceiling.unit, _PRODUCT: -ones}))
    yield Linear("part_of_t.sum", Affine({"t": 1 / ceiling.unit, _PART: -ones}))
    # The cones imply these rows, but hold a weight to zero only within the root of a tolerance.
    weights = sparse.diags_array(1 / (ceiling.unit * shares))
    terms = {_PRODUCT: eye[np.tile(columns, 2)], "w": sparse.vstack([-weights, weights])}
    yield Linear("chosen_weights", Affine(terms))


def _cones(columns: Indices, unit: float) -> Iterator[Cone]:
    """The rotated cones ‖wⱼ‖² ≤ sⱼ·rⱼ, each as sⱼ + rⱼ ≥ ‖(sⱼ − rⱼ, 2wⱼ)‖."""
    n, m = len(columns), int(columns.max()) + 1
    for column in range(m):
        features = np.flatnonzero(columns == column)
        height = 1 + len(features)
        entries = np.full(len(features), 2 / unit), (np.arange(1, height), features)
        own = sparse.csr_array(([1.0], ([0], [column])), shape=(height, m))
        tail = {_PART: own, _PRODUCT: -own, "w": sparse.csr_array(entries, shape=(height, n))}
        head = {_PART: own[:1], _PRODUCT: own[:1]}
        yield Cone(f"perspective[{column}]", Affine(head), Affine(tail))
