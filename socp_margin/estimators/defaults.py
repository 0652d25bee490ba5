"""What MarginClassifier's open settings mean. benchmarks/defaults.py measures the constants."""

from dataclasses import replace
from typing import Any

import numpy as np

from socp_margin._util.linalg import dot
from socp_margin._util.types import Array
from socp_margin.data.labels import Side
from socp_margin.errors import InfeasibleError
from socp_margin.geometry.pair.matrix_free import conjugate_gradients
from socp_margin.margin.advice import LEAST_SHARE, last_feasible
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import NO_CONDITIONS, Conditions
from socp_margin.margin.estimation import MomentEstimator
from socp_margin.margin.feasible import FeasibleRates
from socp_margin.margin.rates import check_rates, for_members
from socp_margin.margin.refusal import Refusal, TuneInstead
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.summary import Summary

# On the frontier the margin is zero, so an open rate gets this share of the frontier's κ.
STEP = 0.9
# Where the classes are far apart, or singular, the frontier is no guide. Larger κ only overfit.
MAX_KAPPA = 2.0

# Sparse rows are shrunk by ρ, where the odds ρ/(1 − ρ) are this multiple of the columns per row.
_SHRINKAGE_ODDS = 4.0
# However few the rows, their own covariance keeps some say.
_MOST_SHRINKAGE = 0.85
# A column with this many times the median variance is in other units, and must not set the ridge.
_OUTLYING_VARIANCE = 1e4

# Open rates need only a fair direction, so conjugate gradients stop early.
_DIRECTION_STEPS = 3
_DIRECTION_TOLERANCE = 1e-3
# A direction that leaves a smaller κ than this for the open rates is no guide to them.
_SMALLEST_KAPPA = 1e-6

# An exact kernel costs the cube of the rows. Beyond so many, it is approximated by landmarks.
_MOST_EXACT_ROWS = 3000
_LANDMARKS = 1000


def moment_estimator(model: Any, pos_label: Any, rows: int) -> MomentEstimator:
    """How a MarginClassifier with these settings estimates the classes from so many rows."""
    landmarks, shrinkage = model.n_landmarks, model.shrinkage
    if landmarks == "auto":
        landmarks = None if rows <= _MOST_EXACT_ROWS else _LANDMARKS
    if shrinkage == "default":
        shrinkage = None if model.kernel == "linear" else "auto"
    return MomentEstimator(
        pos_label=pos_label,
        shrinkage=shrinkage,
        kernel=model.kernel,
        gamma=model.gamma,
        degree=model.degree,
        coef0=model.coef0,
        n_landmarks=landmarks,
    )


def sparse_shrinkage(summary: Summary, rows: float) -> float:
    """The default shrinkage of so many sparse rows. It fades as they outnumber the columns."""
    scatters = [(each.count or 0.0) * each.covariance.deviations**2 for each in summary.values()]
    variances = np.sum(scatters, axis=0)
    variances = variances[variances > 0]
    if not variances.size:
        return 0.0
    odds = min(_SHRINKAGE_ODDS * variances.size / rows, _MOST_SHRINKAGE / (1 - _MOST_SHRINKAGE))
    # The ridge is the odds times the mean variance, so this takes the outliers out of that mean.
    ordinary = variances <= _OUTLYING_VARIANCE * np.median(variances)
    odds *= variances[ordinary].sum() / variances.sum()
    return float(odds / (1 + odds))


def rates_by_direction(
    classes: Classes, bound: str, max_fnr: Any, max_fpr: Any, radius: float
) -> tuple[Any, Any]:
    """Set open rates a step inside what one good direction reaches, without finding the frontier.

    A rate stays None if that direction cannot meet the other.
    """
    if max_fnr is not None and max_fpr is not None:
        return max_fnr, max_fpr
    # This refuses a given rate that does not suit the classes. Any rate stands in for an open one.
    for_members(check_rates(max_fnr or 0.5, max_fpr or 0.5, bound), classes)

    tail = BOUNDS[bound]
    covariances = classes.positive.covariance, classes.negative.covariance
    direction = _rough_fisher_direction(classes.d, *covariances)
    spreads = [covariance.spread(direction) for covariance in covariances]
    # Along the direction, each class takes κ times its spread out of the gap between the means.
    # The open rates share what the given ones leave.
    room = dot(direction, classes.d) - radius * sum(spreads)
    open_spread = 0.0
    for rate, spread in zip((max_fnr, max_fpr), spreads, strict=True):
        if rate is None:
            open_spread += spread
        else:
            room -= tail.kappa(rate) * spread
    if not room > _SMALLEST_KAPPA * open_spread:
        return max_fnr, max_fpr
    kappa = min(STEP * room / open_spread, MAX_KAPPA) if open_spread else MAX_KAPPA
    open_rate = tail.rate(kappa)
    return max_fnr or open_rate, max_fpr or open_rate


def _rough_fisher_direction(d: Array, first: Covariance, second: Covariance) -> Array:
    """A few steps towards Fisher's direction (Σ₁ + Σ₂)⁻¹d."""
    # A column that is constant in each class, and differs between them, separates them on its own.
    separating = (first.deviations + second.deviations == 0) & (d != 0)
    if separating.any():
        return np.where(separating, d, 0.0)
    return conjugate_gradients(
        first.operator, second.operator, (0.0, 1.0, 1.0), d, _DIRECTION_TOLERANCE, _DIRECTION_STEPS
    )


def choose_rates(
    classes: Classes, bound: str, max_fnr: Any, max_fpr: Any, conditions: Conditions = NO_CONDITIONS
) -> tuple[Any, Any]:
    """The given rates as they are, and open ones a step inside the frontier."""
    if max_fnr is not None and max_fpr is not None:
        return max_fnr, max_fpr
    if classes.subgroups or not conditions.for_feasibility.is_plain_distance:
        return _by_bisection(classes, bound, conditions, (max_fnr, max_fpr))
    feasible = FeasibleRates(classes, bound, conditions.mean_radius)

    def inside(kappa: float) -> float:
        return BOUNDS[bound].rate(min(STEP * kappa, MAX_KAPPA))

    try:
        if max_fnr is not None:
            return max_fnr, inside(feasible.other_kappa("max_fnr", max_fnr))
        if max_fpr is not None:
            return inside(feasible.other_kappa("max_fpr", max_fpr)), max_fpr
    except InfeasibleError as error:
        if not isinstance(error.phrase, Refusal):
            raise
        remedy = TuneInstead(max_fnr, max_fpr, classes.labels[Side.POSITIVE])
        raise InfeasibleError(replace(error.phrase, remedy=remedy)) from None
    rate = inside(feasible.shared_kappa())
    return rate, rate


def _by_bisection(
    classes: Classes, bound: str, conditions: Conditions, given: tuple[Any, Any]
) -> tuple[Any, Any]:
    """The same choice where the frontier has no formula. An open rate binds every subgroup."""

    def rates(share: float) -> tuple[Any, Any]:
        """The open rates at a share of the largest κ that is worth searching."""
        rate = BOUNDS[bound].rate(share * MAX_KAPPA / STEP)
        max_fnr, max_fpr = (rate if each is None else each for each in given)
        return max_fnr, max_fpr

    def of_members(share: float) -> tuple[float, ...]:
        return for_members(check_rates(*rates(share), bound), classes)

    found = last_feasible(classes, bound, conditions, of_members)
    if found is None:
        # No rates are feasible, and solving at the loosest will say why.
        return rates(LEAST_SHARE)
    return rates(STEP * found[0])
