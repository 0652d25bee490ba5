"""Bounds on the weights, which tie them to the integer variables of ``max_features``.

A bound that is guessed either cuts off the optimum or lets weights leak through a solver's
tolerance. These are derived from the moments.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import linalg

from socp_margin._util.linalg import cholesky, dense, gram, norm, row_norms
from socp_margin._util.types import Array, Indices
from socp_margin.data.labels import Side
from socp_margin.geometry.budget import Budget, Exhausted
from socp_margin.geometry.distance import close
from socp_margin.geometry.ellipsoids import Bracket, Plane
from socp_margin.geometry.hulls.bounds import HullBracket
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import Conditions

# Where no classifier is known, t may be this many times its usual size. A solver counts 1e-6 as a
# whole number, so much more than this would let weights leak.
WIDE = 1e3
# A bound is loosened by this factor, which covers rounding and leaves a solver room inside it.
_ROOM = 1.01
# A bound needs few digits, and so few steps.
_ROUGH_GAP = 1e-3
_MOST_STEPS = 200
# Forward selection is tried with so many ridges, down to this share of the smallest feature.
_RIDGES = 8
_LEAST_RIDGE = 1e-2
# In units of a feature's own size, a variance below this may be only rounding.
_ROUNDING = 1e-10
# The shares take a factorisation for each ridge, which is too slow with more features.
_LARGEST_FACTORED = 500


class Ceiling(NamedTuple):
    """The bound t ≤ ``times``·``unit``, where ``unit`` is about the size of the best t.

    It is ``proved`` if a classifier within it is known to meet every condition. The best one then
    lies within it too, as its ‖w‖ is at most its objective.
    """

    unit: float
    times: float
    proved: bool

    @property
    def t(self) -> float:
        return self.times * self.unit


def ceiling_of(
    classes: Classes, kappas: Sequence[float], conditions: Conditions, *, own_objective: bool = True
) -> Ceiling:
    """The bound on t for a problem with ``max_features``, minimised or under another objective."""
    plane = greedy_plane(classes, kappas, conditions)
    if plane is None:
        return Ceiling(2 / (_margin_of_all(classes, kappas) or norm(classes.d) or 1.0), WIDE, False)
    proved = own_objective and conditions.is_scale_free
    return Ceiling(conditions.objective(plane.w), _ROOM if proved else WIDE, proved)


def greedy_plane(classes: Classes, kappas: Sequence[float], conditions: Conditions) -> Plane | None:
    """A plane that meets the rates, the signs and ``max_features``, if a quick search finds one."""
    found = (
        _plane_on(classes, kappas, conditions.signs, features)
        for features in _candidate_subsets(classes, kappas, conditions)
    )
    planes = [plane for plane in found if plane is not None]
    return min(planes, key=lambda plane: conditions.objective(plane.w), default=None)


def _rough_bounds(classes: Classes, kappas: Sequence[float]) -> Bracket | HullBracket:
    """Rough bounds on the widest margin of these classes, with no side conditions."""
    bracket = (
        HullBracket(classes.hulls(kappas)) if classes.subgroups else Bracket(classes.pair(kappas))
    )
    with suppress(Exhausted):
        close(bracket, Budget(_MOST_STEPS), _ROUGH_GAP)
    return bracket


def _margin_of_all(classes: Classes, kappas: Sequence[float]) -> float:
    """The margin that all the features give, or 0 if they give none."""
    return classes.unit * _rough_bounds(classes.working, kappas).lower


def _plane_on(
    classes: Classes, kappas: Sequence[float], signs: Array | None, features: Indices
) -> Plane | None:
    """A plane on these features that meets the rates and the signs, if one is found."""
    while len(features):
        few = classes.restricted(features)
        u = _rough_bounds(few.working, kappas).u
        if u is None:
            return None
        if few.span is not None:
            u = few.span.lift(u)
        if signs is None or (agrees := signs[features] * u >= 0).all():
            w = np.zeros(len(classes.d))
            w[features] = u
            return classes.plane_along(w, kappas)
        features = features[agrees]
    return None


def _candidate_subsets(
    classes: Classes, kappas: Sequence[float], conditions: Conditions
) -> Iterator[Indices]:
    """The features that forward selection takes, for a range of ridges.

    A large ridge favours a wide margin, and a small one any margin at all.
    """
    members = list(zip(classes.members, kappas, strict=True))
    parts = [(kappa, member.statistics.covariance) for member, kappa in members]
    root = np.hstack([kappa * covariance.root for kappa, covariance in parts])
    shrinkage = norm(np.array([kappa * math.sqrt(each.ridge) for kappa, each in parts]))
    sizes = _sizes(np.abs(classes.d) + row_norms(root) + shrinkage)
    root, d = root / sizes[:, None], classes.d / sizes
    seen = set()
    for ridge in np.geomspace(sizes.max(), _LEAST_RIDGE * sizes.min(), _RIDGES):
        features = _forward(root, (math.hypot(ridge, shrinkage) / sizes) ** 2, d, conditions)
        if features.tobytes() not in seen:
            seen.add(features.tobytes())
            yield features


def _forward(root: Array, ridges: Array, d: Array, conditions: Conditions) -> Indices:
    """The features of the columns that add most to dᵀΣ⁻¹d in turn, for Σ = root·rootᵀ + ridges."""
    columns, signs = conditions.feature_columns, conditions.signs
    assert columns is not None
    assert conditions.max_features is not None
    # These are what is left of d and of the variances, given the features that are taken.
    residual, variances = d.copy(), row_norms(root) ** 2 + ridges
    lower = np.zeros((len(d), 0))
    taken = np.zeros(len(d), dtype=bool)
    for _ in range(conditions.max_features):
        useful = ~taken if signs is None else ~taken & (signs * residual >= 0)
        gains = np.bincount(columns, useful * residual**2 / np.maximum(variances, _ROUNDING))
        for feature in np.flatnonzero(columns == gains.argmax()):
            taken[feature] = True
            if variances[feature] > _ROUNDING:
                pivot = math.sqrt(variances[feature])
                step = (root @ root[feature] - lower @ lower[feature]) / pivot
                step[feature] = pivot
                residual -= residual[feature] / pivot * step
                variances -= step**2
                lower = np.column_stack([lower, step])
    return np.flatnonzero(taken)


def largest_shares(classes: Classes, kappas: Sequence[float]) -> Array:
    """For each feature, an m ≤ 1 such that |wᵢ| ≤ m‖w‖ for every w that meets the rates.

    In raw units, the weight of a feature with large values is a tiny share of ‖w‖. Under the bound
    ‖w‖ alone, such a weight would fit within a solver's tolerance, and its column would be free.
    """
    shares = np.ones(len(classes.d))
    if len(shares) > _LARGEST_FACTORED:
        return shares
    members = list(zip(classes.members, classes.centred_means, kappas, strict=True))
    sides = [
        [
            (mean, kappa * dense(member.statistics.covariance.factor))
            for member, mean, kappa in members
            if member.side == side
        ]
        for side in Side
    ]
    # Any positive member and any negative one give a bound, so a few of the pairs will do.
    for (mean1, factor1), (mean2, factor2) in zip(*sides, strict=False):
        shares = np.minimum(shares, _shares_between(mean1 - mean2, factor1, factor2))
    return shares


def _shares_between(d: Array, first: Array, second: Array) -> Array:
    """The shares that wᵀd ≥ ‖F₁ᵀw‖ + ‖F₂ᵀw‖ allows.

    For a rotation Q and F = F₁ + F₂Q, the triangle inequality gives wᵀd ≥ ‖Fᵀw‖. So wᵀAw ≤ ρ²‖w‖²,
    where A = FFᵀ − ddᵀ + ρ²I. For any ρ that makes A positive definite, wᵢ² ≤ ρ²‖w‖²(A⁻¹)ᵢᵢ.
    """
    sizes = _sizes(np.abs(d) + row_norms(first) + row_norms(second))
    width = max(first.shape[1], second.shape[1])
    first, second = (
        np.pad(factor / sizes[:, None], [(0, 0), (0, width - factor.shape[1])])
        for factor in (first, second)
    )
    # The rotation that lines the factors up loses least to the triangle inequality.
    rotation, _ = linalg.orthogonal_procrustes(second, first)
    form = gram(first + second @ rotation) - np.outer(d / sizes, d / sizes)
    shares = np.ones(len(d))
    ridge = sizes.max()
    while ridge > _LEAST_RIDGE * sizes.min():
        lower = cholesky(form + np.diag((ridge / sizes) ** 2 - _ROUNDING))
        if lower is None:
            break
        inverse = linalg.solve_triangular(lower, np.eye(len(d)), lower=True)
        shares = np.minimum(shares, _ROOM * ridge / sizes * row_norms(inverse.T))
        ridge /= 4
    return shares


def _sizes(sizes: Array) -> Array:
    """The features' sizes as units to divide by. A constant feature takes the largest."""
    return np.where(sizes > 0, sizes, sizes.max() or 1.0)
