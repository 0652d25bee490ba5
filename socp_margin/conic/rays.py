"""Verify the rays that prove a program infeasible or unbounded.

Both are a v in a cone with Av = 0 and gᵀv < 0. A solver's ray leaves Av near 1e-8, which proves
nothing: it only rules out points that are not very large. So the ray is first refined until every
row of Av is a rounding error of its own terms. How it is refined needs no trust, as the result is
verified afresh.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Matrix
from socp_margin.conic.check import ROUNDING
from socp_margin.conic.cones import Cones
from socp_margin.conic.standard import StandardForm

# gᵀv must be negative by this share of its terms, which is more than Av's rounding can explain.
_LEAST_DESCENT = 10 * ROUNDING
# Where a cone's head and one row nearly cancel, their difference must exceed this share of the head
# to count. Refinement aims for more, so that a step need not undo the clearance.
_REQUIRED_CLEARANCE = 1e-11
_TARGET_CLEARANCE = 1e-9
# Refinement may move a ray only by this share of its size, so that it cannot do a backend's work.
_LARGEST_MOVE = 0.01
# An interior-point method leaves noise in every entry that should be zero. Each of these shares of
# the largest entry is tried in turn as the level below which an entry is dropped.
_NOISE_LEVELS = (0.0, 1e-10, 1e-7)
_SURFACE_NOISE_LEVELS = (1e-7, 1e-3)
# A cone's direction is taken for one of whole numbers, with a head up to this, if it is this near.
_LARGEST_WHOLE_HEAD = 30
_NEAR_LINE = 3e-3
# An entry that one step shrinks to this share of its size was noise, too.
_VANISHED = 1e-3
# These bound the time that is spent on a ray that cannot be verified.
_MAX_STEPS = 12
_MAX_LSMR_ITERATIONS = 300
# A factorisation ignores the singular values below this, as the rows of A may depend on each other.
_REGULARISATION = 1e-11


def infeasibility_ray(form: StandardForm, z: Array) -> Array | None:
    """Multipliers near z with Gᵀz = 0 and hᵀz < 0, which add the constraints up to 0 > 0."""
    return _verified_ray(sparse.csr_array(form.G.T), form.h, form.cones, z)


def descent_ray(form: StandardForm, direction: Array) -> Array | None:
    """A direction near this one that lowers the costs, moves no square and breaks no constraint."""
    cones, n = form.cones, len(direction)
    # v is the direction followed by a slack for each row that is not an equality.
    slacks = sparse.eye_array(len(form.h), format="csc")[:, cones.zero :]
    A = sparse.hstack([form.G, -slacks], format="csr")
    if form.has_squares:
        unmoved = sparse.hstack([form.F, sparse.csr_array((len(form.f), slacks.shape[1]))])
        A = sparse.vstack([A, unmoved], format="csr")
    v = np.concatenate([direction, (form.G @ direction)[cones.zero :]])
    g = np.concatenate([form.c, np.zeros(slacks.shape[1])])
    ray = _verified_ray(A, g, Cones(n, cones.nonnegative, cones.sizes), v)
    return None if ray is None else ray[:n]


def blocks_in_ray(form: StandardForm, z: Array) -> list[str]:
    """The blocks that a ray of infeasibility weighs, heaviest first."""
    weights = np.abs(z) * (abs(form.G).sum(axis=1) + np.abs(form.h))
    totals = {name: part.sum() for name, part in form.duals(weights).items() if part.any()}
    return sorted(totals, key=lambda name: -totals[name])


def _verified_ray(A: Matrix, g: Array, cones: Cones, given: Array) -> Array | None:
    """The refined ray, scaled to gᵀv = −1. The first ``cones.zero`` entries of v are free."""
    with np.errstate(all="ignore"):
        size = np.abs(given).max(initial=0.0)
        if not size > 0:
            return None
        given = given / size
        for v in _refinements(A, g, cones, given):
            if v is not None and np.abs(v - given).max() <= _LARGEST_MOVE and _descends(g, v):
                return np.asarray(v / -(g @ v))
    return None


def _refinements(A: Matrix, g: Array, cones: Cones, given: Array) -> Iterator[Array | None]:
    """The ray, refined from each guess at which of its entries are noise."""
    for level in _NOISE_LEVELS:
        yield _refined(A, g, cones, np.where(np.abs(given) > level, given, 0.0))
    # If the small entries are too small, moving each in proportion drags the large ones too far.
    yield _refined(A, g, cones, given, power=0.5)
    if not len(cones.sizes):
        return
    # Where every ray lies on a cone's surface, none has any clearance, and a solver finds only half
    # the digits of one. If its direction there is exact, what is left to refine is linear.
    for level in _SURFACE_NOISE_LEVELS:
        v = np.where(np.abs(given) > level, given, 0.0)
        lines, start = _exact_lines(cones, v)
        refined = _refined(A @ lines, lines.T @ g, cones, start)
        yield None if refined is None else lines @ refined


def _exact_lines(cones: Cones, v: Array) -> tuple[Matrix, Array]:
    """L and w with Lw near v, where L holds cones to lines in their surfaces, such as (5, 3, 4).

    A cone is held if v is near such a line of whole numbers. Only its head in w is then not zero.
    """
    rows = np.arange(len(v))
    head_rows = np.concatenate([rows[: cones.linear], np.repeat(cones.heads, cones.sizes)])
    direction = v / v[head_rows]
    held = np.zeros(len(v), dtype=bool)
    entries = np.ones(len(v))
    for head in range(_LARGEST_WHOLE_HEAD, 0, -1):
        whole = np.round(head * direction)
        on_surface = cones.total(cones.tails(whole) ** 2) == head**2
        near = cones.largest(np.abs(whole / head - direction)) <= _NEAR_LINE
        found = (on_surface & near)[cones.owners]
        entries[found] = whole[found]
        held |= found
    columns = np.where(held, head_rows, rows)
    lines = sparse.csr_array((entries, (rows, columns)), shape=(len(v), len(v)))
    return lines, np.where(columns == rows, v / entries, 0.0)


def _refined(A: Matrix, g: Array, cones: Cones, v: Array, power: float = 1.0) -> Array | None:
    """A point of the cone with Av = 0 to within rounding, unless v stops descending on the way."""
    v = _shrunk_into(cones, v, _TARGET_CLEARANCE)
    for _ in range(_MAX_STEPS):
        if not _descends(g, v):
            return None
        v = _shrunk_into(cones, v, _REQUIRED_CLEARANCE)
        if (np.abs(A @ v) <= ROUNDING * (abs(A) @ np.abs(v))).all():
            return v
        v = _shrunk_into(cones, _step(A, cones, v, power), _TARGET_CLEARANCE)
    return None


def _descends(g: Array, v: Array) -> bool:
    return bool(g @ v < -_LEAST_DESCENT * (np.abs(g) @ np.abs(v)))


def _shrunk_into(cones: Cones, v: Array, clearance: float) -> Array:
    """v with entries shrunk until it lies in the cone, with room to spare where terms cancel.

    For the longest row k of a tail, (head − |k|)(head + |k|) must cover the other rows' squares.
    The first factor counts only beyond the ``clearance``, as a residual could otherwise hide it.
    """
    v = v.copy()
    v[cones.zero : cones.linear] = np.maximum(v[cones.zero : cones.linear], 0.0)
    if not len(cones.sizes):
        return v
    heads = np.maximum(v[cones.heads], 0.0)
    v[cones.heads] = heads
    v = _with_tails_at_most(cones, v, heads)

    # Set each tail's longest row aside, and fit the other rows into the room that it leaves.
    longest = cones.longest_tail_rows(v)
    k = np.clip(v[longest], -heads, heads)
    v[longest] = 0.0
    room = np.sqrt(np.maximum(heads * (1 - clearance) - np.abs(k), 0.0) * (heads + np.abs(k)))
    v = _with_tails_at_most(cones, v, room)
    v[longest] = k
    return v


def _with_tails_at_most(cones: Cones, v: Array, limits: Array) -> Array:
    lengths = cones.lengths(v)
    return _with_scaled_tails(cones, v, np.where(lengths > limits, limits / lengths, 1.0))


def _with_scaled_tails(cones: Cones, v: Array, factors: Array) -> Array:
    by_row = np.concatenate([np.ones(cones.linear), np.repeat(factors, cones.sizes)])
    by_row[cones.heads] = 1.0
    return np.asarray(by_row * v)


def _step(A: Matrix, cones: Cones, v: Array, power: float) -> Array:
    """v after the least change that gives Av = 0, where each entry moves as a power of its size.

    A cone's entries all take the size of its head, but hardly cross its surface when near that.
    """
    scale = np.where(v != 0, cones.largest(np.abs(v))[cones.owners], 0.0) ** power
    heads, lengths = v[cones.heads], cones.lengths(v)
    normal = -_with_scaled_tails(cones, cones.tails(v), np.where(lengths > 0, 1 / lengths, 0.0))
    normal[cones.heads] = 1.0
    rows = np.arange(cones.linear, len(v))
    normals = sparse.csr_array(
        ((normal * (v != 0))[rows], (cones.owners[rows] - cones.linear, rows)),
        shape=(len(heads), len(v)),
    )
    # Each cone has a row and a spare unknown, which leave this share of any motion across its
    # surface. The high power leaves a point that is well inside its cone free to move.
    freedom = 1 - np.where(heads > 0, np.minimum(lengths / heads, 1.0), 0.0) ** 8
    stiffness = np.sqrt((1 - freedom**2) / 2)

    norms = np.sqrt(A.multiply(A) @ scale**2)
    row_scale = np.divide(1.0, norms, out=np.zeros_like(norms), where=norms > 0)
    system = sparse.block_array(
        [
            [A * scale * row_scale[:, None], None],
            [normals * stiffness[:, None], sparse.diags_array(freedom)],
        ],
        format="csr",
    )
    target = np.concatenate([-row_scale * (A @ v), np.zeros(len(heads))])
    moved = v + scale * _shortest_solution(system, target)[: len(v)]
    return np.where(np.abs(moved) > _VANISHED * np.abs(v), moved, 0.0)


def _shortest_solution(B: Matrix, target: Array) -> Array:
    """The least u with Bu = target.

    Iteration is far quicker on a dense B, but stalls on the ill-conditioned ones of many linear
    programs, which are then factorised.
    """
    from scipy.sparse.linalg import lsmr, splu

    B.eliminate_zeros()
    u, _, iterations, *_ = lsmr(
        B, target, atol=1e-10, btol=1e-10, conlim=0, maxiter=_MAX_LSMR_ITERATIONS
    )
    if iterations < _MAX_LSMR_ITERATIONS or not np.isfinite(u).all():
        return np.asarray(u)
    m, n = B.shape
    top, bottom = (_REGULARISATION * sparse.eye_array(size) for size in (n, m))
    augmented = sparse.block_array([[top, B.T], [B, -bottom]], format="csc")
    with suppress(RuntimeError):  # SuperLU raises this if rounding leaves it a pivot of zero.
        u = splu(augmented).solve(np.concatenate([np.zeros(n), target]))[:n]
    return np.asarray(u)
