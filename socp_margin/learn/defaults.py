"""What MarginClassifier's open settings mean. benchmarks/defaults.py measures the constants."""

from typing import Any

from socp_margin.errors import InfeasibleError
from socp_margin.margin.bounds import BOUNDS
from socp_margin.margin.classes import Classes
from socp_margin.margin.estimation import MomentEstimator
from socp_margin.margin.feasible import FeasibleRates, way_out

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
    classes: Classes, bound: str, max_fnr: float | None, max_fpr: float | None
) -> tuple[float, float]:
    """The given rates as they are, and open ones a step inside the frontier."""
    if max_fnr is not None and max_fpr is not None:
        return max_fnr, max_fpr
    feasible = FeasibleRates(classes, bound)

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
