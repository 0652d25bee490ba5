"""Bodies whose distance is known without the code under test."""

import numpy as np
import pytest

from socp_margin.geometry.ellipsoids import Ellipsoid, Pair
from socp_margin.geometry.hulls.bounds import Hulls
from socp_margin.geometry.shapes import Factored, Shape


class ByProducts(Shape):
    """A shape that hides its matrices."""

    def __init__(self, factor):
        self._factor = factor
        self.rank = factor.shape[1]

    @property
    def deviations(self):
        return np.linalg.norm(self._factor, axis=1)

    def project(self, u):
        return self._factor.T @ u

    def point(self, a):
        return self._factor @ a


def balls(d, first, second, shape=Factored):
    """Two balls with these radii, which are ‖d‖ − first − second apart."""
    unit = np.eye(len(d))
    return Pair(np.array(d, float), Ellipsoid(shape(unit), first), Ellipsoid(shape(unit), second))


def facing(factor, u):
    """The point of an ellipsoid that lies furthest along u."""
    along = factor.T @ u
    return factor @ along / np.linalg.norm(along)


def planted_pair(n, distance, seed=0, rank=None, shape=Factored):
    """A pair that is this far apart along a unit vector, and that vector.

    With a negative distance the ellipsoids overlap.
    """
    rng = np.random.default_rng(seed)
    first, second = rng.standard_normal((2, n, rank or 2 * n)) / np.sqrt(n)
    u = rng.standard_normal(n)
    u /= np.linalg.norm(u)
    d = distance * u + 2.0 * facing(first, u) + 0.5 * facing(second, u)
    return Pair(d, Ellipsoid(shape(first), 2.0), Ellipsoid(shape(second), 0.5)), u


def planted_hulls(n, distance, seed=0):
    """Hulls that are this far apart along a unit vector, and that vector.

    Each class has two ellipsoids that touch its supporting plane, and one that lies behind it.
    """
    rng = np.random.default_rng(seed)
    u = rng.standard_normal(n)
    u /= np.linalg.norm(u)
    means, ellipsoids = [], []
    for _ in range(2):
        sideways = rng.standard_normal(n)
        sideways -= (sideways @ u) * u
        for offset in (sideways, -0.5 * sideways, u):
            factor = rng.standard_normal((n, 2 * n)) / np.sqrt(n)
            means.append(distance / 2 * u + offset + facing(factor, u))
            ellipsoids.append(Ellipsoid(Factored(factor), 1.0))
    means = np.array(means)
    first, second = means[:3].mean(axis=0), means[3:].mean(axis=0)
    d = first + second
    centred = np.vstack([means[:3] - first, means[3:] - second]) + d / 2
    return Hulls(d, centred, ellipsoids, split=3), u


def assert_found(bracket, distance, u, rel=1e-9):
    assert bracket.lower == pytest.approx(distance, rel=rel)
    assert bracket.upper == pytest.approx(distance, rel=rel)
    assert np.linalg.norm(bracket.u - u) < np.sqrt(2 * rel)
