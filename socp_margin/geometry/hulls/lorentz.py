"""The algebra of several second-order cones at once, and an interior-point step within them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array

# A step goes this share of the way to the cones' boundary, so that the next one starts inside.
_STEP_SHARE = 0.99
# A stride shorter than this shows that rounding has spoilt the direction.
_MIN_STRIDE = 1e-4


class Lorentz:
    """A product of cones. A vector holds all the cones' heads, and then their tails in turn."""

    def __init__(self, tail_sizes: Sequence[int]) -> None:
        count = len(tail_sizes)
        self.count = count
        # For each entry of a vector, this is the cone that it belongs to.
        self.owners = np.concatenate([np.arange(count), np.repeat(np.arange(count), tail_sizes)])
        self.identity = (np.arange(len(self.owners)) < count).astype(float)
        # Multiplying by these applies J, which keeps the heads and negates the tails.
        self.signs = 2 * self.identity - 1
        self._ends = np.cumsum(tail_sizes)[:-1]

    def tails(self, x: Array) -> list[Array]:
        """Each cone's tail."""
        return np.split(x[self.count :], self._ends)

    def dots(self, x: Array, y: Array) -> Array:
        """The inner product in each cone."""
        return np.asarray(np.bincount(self.owners, x * y), dtype=float)

    def tail_dots(self, x: Array, y: Array) -> Array:
        """The inner product of the tails in each cone."""
        k = self.count
        return np.asarray(np.bincount(self.owners[k:], x[k:] * y[k:], k), dtype=float)

    def lorentz_norms(self, x: Array) -> Array:
        """√(head² − ‖tail‖²) in each cone, which is zero on and outside it."""
        heads, lengths = x[: self.count], np.sqrt(self.tail_dots(x, x))
        return np.asarray(np.sqrt(np.maximum(heads - lengths, 0.0) * np.abs(heads + lengths)))

    def product(self, x: Array, y: Array) -> Array:
        """The Jordan product x ∘ y."""
        result: Array = x[self.owners] * y + y[self.owners] * x
        result[: self.count] = self.dots(x, y)
        return result

    def quotient(self, y: Array, x: Array) -> Array:
        """The q with x ∘ q = y."""
        heads = self.dots(self.signs * x, y) / self.lorentz_norms(x) ** 2
        result: Array = (y - heads[self.owners] * x) / x[self.owners]
        result[: self.count] = heads
        return result

    def unboost(self, w: Array, x: Array) -> Array:
        """x under the hyperbolic rotation that takes w, of norm 1, to the identity."""
        k = self.count
        along = self.tail_dots(w, x)
        result: Array = x + (along / (1 + w[:k]) - x[:k])[self.owners] * w
        result[:k] = w[:k] * x[:k] - along
        return result

    def max_stride(self, x: Array, step: Array) -> float:
        """The largest stride, up to 2, that keeps x + stride·step in the cones."""
        norms = self.lorentz_norms(x)[self.owners]
        # Once x is rotated to the identity, a cone is left at the stride 1/(‖tail‖ − head).
        rotated = self.unboost(x / norms, step / norms)
        outwards = np.sqrt(self.tail_dots(rotated, rotated)) - rotated[: self.count]
        return 1 / max(float(outwards.max()), 0.5)


class NesterovTodd:
    """The scaling W with W·z = W⁻¹s = ``point``, for s and z inside the cones.

    In each cone, W⁻² = (2·J·w·wᵀ·J − J)/η², where J flips the sign of the tail.
    """

    def __init__(self, cones: Lorentz, s: Array, z: Array) -> None:
        self.cones = cones
        owners = cones.owners
        primal, dual = cones.lorentz_norms(s), cones.lorentz_norms(z)
        s_unit, z_unit = s / primal[owners], z / dual[owners]
        lengths = np.sqrt(2 + 2 * cones.dots(s_unit, z_unit))
        self.w = (s_unit + cones.signs * z_unit) / lengths[owners]
        self.eta = np.sqrt(primal / dual)
        self.point = self.inverse(s)

    def inverse(self, x: Array) -> Array:
        """W⁻¹x."""
        return np.asarray(self.cones.unboost(self.w, x) / self.eta[self.cones.owners])


class Step(NamedTuple):
    """The direction Δx, W⁻¹Δs and W·Δz of a step, and how far to go along it."""

    dx: Array
    ds: Array
    dz: Array
    stride: float


def mehrotra_step(
    scaling: NesterovTodd,
    mu: float,
    correction: Callable[[Array, Array], tuple[Array, Array]],
    *,
    size: int,
    refinements: int,
    settled: float,
) -> Step | None:
    """Mehrotra's predictor and corrector, or None if rounding has spoilt the direction.

    Given Δx and Δz so far, ``correction`` returns the change in x that mends the dual equation, and
    the change in s that follows. x has ``size`` entries. The corrector takes at most so many
    ``refinements``, and stops at one that is less than the share ``settled``.
    """
    cones, point = scaling.cones, scaling.point

    def direction(aim: Array, passes: int) -> Step:
        """The direction towards ``aim``, with the longest stride that stays in the cones."""
        dx, dz = np.zeros(size), aim
        for _ in range(passes):
            change, slack_change = correction(dx, scaling.inverse(dz))
            shift = scaling.inverse(slack_change)
            dx, dz = dx + change, dz - shift
            if norm(shift) <= settled * norm(point):
                break
        ds = aim - dz
        return Step(dx, ds, dz, min(cones.max_stride(point, ds), cones.max_stride(point, dz)))

    # The predictor aims straight at the optimum. The less far it gets, the more the corrector
    # aims at the centre instead.
    _, ds, dz, longest = direction(-point, passes=1)
    centring = max(1 - longest, 0.0) ** 3 * mu * cones.identity
    aim = cones.quotient(centring - cones.product(ds, dz), point) - point
    dx, ds, dz, longest = direction(aim, passes=refinements)
    stride = min(_STEP_SHARE * longest, 1.0)
    if stride > _MIN_STRIDE and np.isfinite(dx).all() and np.isfinite(dz).all():
        return Step(dx, ds, dz, stride)
    return None
