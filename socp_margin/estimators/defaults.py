"""What MarginClassifier's open settings mean. benchmarks/defaults.py measures the constants."""

from typing import Any

import numpy as np

from socp_margin._util.linalg import dot
from socp_margin._util.types import Array
from socp_margin.errors import InfeasibleError
from socp_margin.geometry.pair.matrix_free import conjugate_gradients
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import NO_CONDITIONS, Conditions
from socp_margin.margin.estimation import MomentEstimator
from socp_margin.margin.feasible import FeasibleRates, way_out
from socp_margin.margin.loosening import LEAST_SHARE, last_feasible
from socp_margin.margin.rates import check_rates, for_members
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.summary import Summary

# On the frontier the margin is zero, so an open rate gets this share of the frontier's κ.
STEP = 0.9
# Where the classes are far apart, or singular, the frontier is no guide. Larger κ only overfit.
MAX_KAPPA = 2.0
# Wide sparse rows are shrunk by odds of this many times their columns per row, up to the most.
_ODDS, _MOST_SHRINKAGE = 4.0, 0.85
# A column with this many times the median variance is in other units, and must not set the ridge.
_LOUD = 1e4
_SCOUTING = 3  # steps of conjugate gradients that find a direction to set open rates by
_EXACT_ROWS, _LANDMARKS = 3000, 1000


def moment_estimator(model: Any, pos_label: Any, rows: int) -> MomentEstimator:
    """How a MarginClassifier with these settings estimates the classes from so many rows."""
    landmarks, shrinkage = model.n_landmarks, model.shrinkage
    if landmarks == "auto":
        landmarks = None if rows <= _EXACT_ROWS else _LANDMARKS
    if shrinkage == "default":
        shrinkage = None if model.kernel == "linear" else "auto"
    return MomentEstimator(
        pos_label, shrinkage, model.kernel, model.gamma, model.degree, model.coef0, landmarks
    )


def sparse_shrinkage(summary: Summary, rows: float) -> float:
    """The default shrinkage of so many sparse rows. It fades as they outnumber the columns."""
    variances = np.sum([(s.count or 0.0) * s.covariance.deviations**2 for s in summary.values()], 0)
    if not (used := variances[variances > 0]).size:
        return 0.0
    odds = min(_ODDS * used.size / rows, _MOST_SHRINKAGE / (1 - _MOST_SHRINKAGE))
    odds *= used[used <= _LOUD * np.median(used)].sum() / used.sum()
    return float(odds / (1 + odds))


def rates_by_direction(
    classes: Classes, bound: str, max_fnr: Any, max_fpr: Any, radius: float
) -> tuple[Any, Any]:
    """Open rates a step inside what one good direction reaches, which takes no frontier.

    A rate stays None if that direction cannot meet the other.
    """
    if max_fnr is not None and max_fpr is not None:
        return max_fnr, max_fpr
    sides = classes.positive.covariance, classes.negative.covariance
    u = _scouted(classes.d, *sides)
    first, second = (side.spread(u) for side in sides)
    room, tail = dot(u, classes.d) - radius * (first + second), BOUNDS[bound]
    for_members(check_rates(max_fnr or 0.5, max_fpr or 0.5, bound), classes)
    if max_fnr is not None:
        room, first = room - tail.kappa(max_fnr) * first, 0.0
    if max_fpr is not None:
        room, second = room - tail.kappa(max_fpr) * second, 0.0
    if not room > 1e-6 * (first + second):
        return max_fnr, max_fpr
    rate = tail.rate(
        min(STEP * room / (first + second), MAX_KAPPA) if first + second else MAX_KAPPA
    )
    return max_fnr or rate, max_fpr or rate


def _scouted(d: Array, first: Covariance, second: Covariance) -> Array:
    """A few steps towards Fisher's direction (Σ₁ + Σ₂)⁻¹d."""
    if (certain := (first.deviations + second.deviations == 0) & (d != 0)).any():
        return np.where(certain, d, 0.0)  # these columns tell the classes apart on their own
    return conjugate_gradients(first.operator, second.operator, (0.0, 1.0, 1.0), d, 1e-3, _SCOUTING)


def choose_rates(
    classes: Classes, bound: str, max_fnr: Any, max_fpr: Any, conditions: Conditions = NO_CONDITIONS
) -> tuple[Any, Any]:
    """The given rates as they are, and open ones a step inside the frontier."""
    if max_fnr is not None and max_fpr is not None:
        return max_fnr, max_fpr
    if classes.subgroups or not conditions.for_feasibility.geometric:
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
        raise InfeasibleError(f"{error} {way_out(max_fnr, max_fpr, classes.labels[0])}") from None
    rate = inside(feasible.shared_kappa())
    return rate, rate


def _by_bisection(
    classes: Classes, bound: str, conditions: Conditions, given: tuple[Any, Any]
) -> tuple[Any, Any]:
    """The same choice where the frontier has no formula. An open rate binds every subgroup."""

    def rates(share: float) -> tuple[Any, Any]:
        rate = BOUNDS[bound].rate(share * MAX_KAPPA / STEP)
        max_fnr, max_fpr = (rate if each is None else each for each in given)
        return max_fnr, max_fpr

    def of_members(share: float) -> tuple[float, ...]:
        return for_members(check_rates(*rates(share), bound), classes)

    found = last_feasible(classes, bound, conditions, of_members)
    # If none is feasible, solving at the loosest rates says why.
    return rates(LEAST_SHARE if found is None else STEP * found[0])
