"""Problems built around an answer that is chosen first."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from socp_margin._util.types import Array
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.problem import MarginProblem
from socp_margin.moments.moments import Moments


class Planted(NamedTuple):
    """A problem and its optimal w, which is None if it is infeasible."""

    problem: MarginProblem
    w: Array | None


def plant(
    factors: tuple[Array, Array],
    direction: Array,
    distance: float,
    *,
    rates: tuple[float, float] = (0.3, 0.2),
    bound: str = "chebyshev",
    offset: float = 0.0,
) -> Planted:
    """Place two ellipsoids so that they face each other along ``direction``, ``distance`` apart.

    A negative distance −x instead draws them together from touching, by the share x of the way.
    """
    u = direction / np.linalg.norm(direction)
    d = np.zeros(len(u))
    for factor, rate in zip(factors, rates, strict=True):
        a = factor.T @ u
        # At a flat contact every point of the ellipsoid faces along u, so take one inside it.
        a = a / np.linalg.norm(a) if a.any() else np.full(len(a), 0.5 / np.sqrt(len(a)))
        d += BOUNDS[bound].kappa(rate) * factor @ a
    d = d + distance * u if distance > 0 else d * (1 + distance)
    positive = Moments.from_factor(offset + d, factors[0])
    negative = Moments.from_factor(np.full(len(u), offset), factors[1])
    problem = MarginProblem(positive, negative, *rates, bound=bound)
    return Planted(problem, 2 * u / distance if distance > 0 else None)


def random_factor(rng: np.random.Generator, n: int, condition: float) -> Array:
    """A factor of a dense covariance whose eigenvalues run evenly in logarithm from 1 down."""
    rotation = np.linalg.qr(rng.standard_normal((n, n)))[0]
    return np.asarray(rotation * np.geomspace(1, condition**-0.5, n))


def planted_cases() -> Iterator[tuple[str, Planted]]:
    """One problem of each kind that trips solvers, each with an infeasible twin."""
    rng = np.random.default_rng(2007)

    def factors(n: int, rank: int) -> tuple[Array, Array]:
        return rng.standard_normal((n, rank)), rng.standard_normal((n, rank))

    units = np.geomspace(1e-3, 1e3, 6)
    first, second = factors(6, 6)
    flat = factors(6, 3)
    flat[0][0] = 0.0  # The positive class has no spread in the first feature.
    kinds = {
        "one feature": (factors(1, 1), np.ones(1)),
        "plain": (factors(6, 6), rng.standard_normal(6)),
        "thin": ((random_factor(rng, 8, 1e4), random_factor(rng, 8, 1e4)), rng.standard_normal(8)),
        "mixed units": ((units[:, None] * first, units[:, None] * second), 1 / units),
        "singular": (factors(8, 4), rng.standard_normal(8)),
        "few rows": (factors(30, 3), rng.standard_normal(30)),
        "flat contact": (flat, np.eye(6)[0]),
    }
    for name, (pair, direction) in kinds.items():
        reach = float(np.linalg.norm(pair[1].T @ direction) / np.linalg.norm(direction))
        yield name, plant(pair, direction, reach)
        yield f"{name}, overlapping", plant(pair, direction, -0.1)
    for bound in ("unimodal", "gaussian"):
        yield f"{bound} bound", plant(factors(4, 4), np.ones(4), 1.0, bound=bound)
    yield "far from the origin", plant(factors(4, 4), np.ones(4), 1.0, offset=1e6)
