"""Verify the rays that prove a program infeasible or unbounded.

Both are a v in a cone with Av = 0 and gᵀv < 0. A solver's ray leaves Av near 1e-8, which proves
nothing: it only rules out points that are not very large. So the ray is first refined until every
row of Av is a rounding error of its own terms. How it is refined needs no trust, as the result is
verified afresh.
"""

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Matrix
from socp_margin.conic.check import ROUNDING
from socp_margin.conic.cones import Cones
from socp_margin.conic.standard import StandardForm

_ROUNDS = 12
_DESCENT = 10 * ROUNDING  # of gᵀv's terms: more than the residual can account for
# Where a cone's head and one row nearly cancel, their difference must exceed this share of the head
# to count. Refinement aims for more.
_CLEARANCE, _AIM = 1e-11, 1e-9
_VANISHED = 1e-3  # an entry that a step shrinks so far was noise
_FARTHEST = 0.01  # that refinement may move a ray, so that it cannot do a backend's work


def infeasibility_ray(form: StandardForm, z: Array) -> Array | None:
    """Multipliers near z with Gᵀz = 0 and hᵀz < 0, which add the constraints up to 0 > 0."""
    return _verified(sparse.csr_array(form.G.T), form.h, form.cones, z)


def descent_ray(form: StandardForm, direction: Array) -> Array | None:
    """A direction near this one that lowers the objective, and that no constraint ever stops."""
    cones, n = form.cones, len(direction)
    slacks = sparse.eye_array(len(form.h), format="csc")[:, cones.zero :]
    A = sparse.hstack([form.G, -slacks], format="csr")
    v = np.concatenate([direction, (form.G @ direction)[cones.zero :]])
    g = np.concatenate([form.c, np.zeros(slacks.shape[1])])
    ray = _verified(A, g, Cones(n, cones.nonnegative, cones.sizes), v)
    return None if ray is None else ray[:n]


def _verified(A: Matrix, g: Array, cones: Cones, given: Array) -> Array | None:
    """The refined ray, scaled to gᵀv = −1. The first ``cones.zero`` entries of v are free."""
    with np.errstate(all="ignore"):
        if not (size := np.abs(given).max(initial=0.0)) > 0:
            return None
        given = given / size
        # An interior-point method leaves noise in every entry that should be zero.
        for cut in (0.0, 1e-10, 1e-7):
            v = _into(cones, np.where(np.abs(given) > cut, given, 0.0), _AIM)
            for _ in range(_ROUNDS):
                if not g @ v < -_DESCENT * (np.abs(g) @ np.abs(v)):
                    break
                v = _into(cones, v, _CLEARANCE)
                if (np.abs(A @ v) <= ROUNDING * (abs(A) @ np.abs(v))).all():
                    if np.abs(v - given).max() > _FARTHEST or not g @ v < -_DESCENT * (
                        np.abs(g) @ np.abs(v)
                    ):
                        break
                    return np.asarray(v / -(g @ v))
                v = _into(cones, _step(A, cones, v), _AIM)
    return None


def _into(cones: Cones, v: Array, clearance: float) -> Array:
    """v with entries shrunk until it lies in the cone, with room to spare where terms cancel.

    For the longest row k of a tail, (head − |k|)(head + |k|) must cover the other rows' squares.
    The first factor counts only beyond the ``clearance``, as a residual could otherwise hide it.
    """
    v = v.copy()
    v[cones.zero : cones.linear] = np.maximum(v[cones.zero : cones.linear], 0.0)
    if not len(cones.sizes):
        return v
    heads = v[cones.heads] = np.maximum(v[cones.heads], 0.0)
    lengths = cones.lengths(v)
    v = _scaled_tails(cones, v, np.where(lengths > heads, heads / lengths, 1.0))
    tails = np.abs(cones.tails(v))
    tails[: cones.linear] = tails[cones.heads] = -1.0
    longest = np.lexsort((-tails, cones.owners))[cones.heads]
    kept, v[longest] = np.clip(v[longest], -heads, heads), 0.0
    room = np.sqrt(np.maximum(heads * (1 - clearance) - np.abs(kept), 0.0) * (heads + np.abs(kept)))
    others = cones.lengths(v)
    v = _scaled_tails(cones, v, np.where(others > room, room / others, 1.0))
    v[longest] = kept
    return v


def _scaled_tails(cones: Cones, v: Array, factors: Array) -> Array:
    rows = np.concatenate([np.ones(cones.linear), np.repeat(factors, cones.sizes)])
    rows[cones.heads] = 1.0
    return np.asarray(rows * v)


def _step(A: Matrix, cones: Cones, v: Array) -> Array:
    """The least change that gives Av = 0, where each entry moves in proportion to its size.

    A cone's entries move in proportion to its head, but hardly across its surface when near that.
    """
    from scipy.sparse.linalg import LinearOperator, lsmr

    scale = np.where(v != 0, cones.largest(np.abs(v))[cones.owners], 0.0)
    heads, lengths = v[cones.heads], cones.lengths(v)
    normal = -_scaled_tails(cones, cones.tails(v), np.where(lengths > 0, 1 / lengths, 0.0))
    normal[cones.heads] = 1.0
    stiffness = np.concatenate(
        [np.zeros(cones.linear), np.where(heads > 0, lengths / heads, 0.0) ** 8 / 2]
    )

    def across(u: Array) -> Array:
        return np.asarray(u - normal * (stiffness * cones.total(normal * u))[cones.owners])

    norms = np.sqrt(A.multiply(A) @ scale**2)
    rows = np.divide(1.0, norms, out=np.zeros_like(norms), where=norms > 0)
    operator = LinearOperator(
        A.shape,
        lambda u: rows * (A @ (scale * across(u))),
        lambda y: across(scale * (A.T @ (rows * y))),
    )
    steps = min(10 * min(A.shape) + 50, 2000)
    change = lsmr(operator, -rows * (A @ v), atol=1e-10, btol=1e-10, conlim=1e12, maxiter=steps)[0]
    moved = v + scale * across(change)
    return np.where(np.abs(moved) > _VANISHED * np.abs(v), moved, 0.0)
