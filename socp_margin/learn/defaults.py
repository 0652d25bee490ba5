"""What MarginClassifier's open settings mean. benchmarks/defaults.py measures the constants."""

from typing import Any

from socp_margin.errors import InfeasibleError
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import NO_CONDITIONS, Conditions
from socp_margin.margin.estimation import MomentEstimator
from socp_margin.margin.feasible import FeasibleRates, way_out
from socp_margin.margin.loosening import LEAST_SHARE, last_feasible
from socp_margin.margin.rates import check_rates, for_members

# On the frontier the margin is zero, so an open rate gets this share of the frontier's κ.
STEP = 0.9
# Where the classes are far apart, or singular, the frontier is no guide. Larger κ only overfit.
MAX_KAPPA = 2.0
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
