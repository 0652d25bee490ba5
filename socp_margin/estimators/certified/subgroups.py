"""Train a margin classifier to rank rows so that one threshold serves every subgroup.

Only training rows have a say. A choice that looked at the held-out rows would void the confidence.
"""

from typing import Any

import numpy as np
from sklearn.base import clone

from socp_margin._util.types import Array, Mask
from socp_margin._util.wrappers import last_step
from socp_margin.data.groups import Groups
from socp_margin.errors import MarginError
from socp_margin.estimators.certified.rows import CertifiableRows, FittedScorer
from socp_margin.estimators.margin import MarginClassifier
from socp_margin.estimators.strata import Strata
from socp_margin.margin.strata import RATE_NAMES

# A subgroup needs this many rows in a class to count. Fewer would bend the plane to their noise.
_FEWEST_ROWS = 10


def train_for_subgroups(
    scorer: Any, rows: CertifiableRows, subgroups: Groups, strata: Strata, sign: int
) -> FittedScorer:
    """Train with an ellipsoid for each class, and with one for each subgroup, and keep the better.

    ``sign`` turns a score into one that is high for the class that is certified as positive, which
    need not be the one that the scorer calls so.
    """
    margin = last_step(scorer)
    if not isinstance(margin, MarginClassifier):
        return rows.train(scorer)
    if any(hasattr(getattr(margin, name), "keys") for name in RATE_NAMES):
        # The user gave the scorer a rate for each subgroup, so there is no choice to make.
        _drop_rates_of_absent_subgroups(margin, subgroups)
        return rows.train(scorer, subgroups)

    rival = clone(scorer)
    if margin.shrinkage == "default":
        # Each of its covariances rests on fewer rows than a whole class's.
        last_step(rival).set_params(shrinkage="auto")
    by_class = rows.train(scorer)
    try:
        by_subgroup = rows.train(rival, _merge_small(subgroups, strata.positive))
    except (MarginError, ValueError, MemoryError):
        return by_class
    return min(by_class, by_subgroup, key=lambda fitted: _loss(sign * rows.scores(fitted), strata))


def _drop_rates_of_absent_subgroups(margin: MarginClassifier, subgroups: Groups) -> None:
    """A small subgroup may be held out whole, and ``fit`` would refuse a rate for it."""
    present = {subgroups.names[code] for code in np.unique(subgroups.codes)}
    absent = set(subgroups.names) - present
    for name in RATE_NAMES:
        rates = getattr(margin, name)
        if hasattr(rates, "keys"):
            kept = {subgroup: rate for subgroup, rate in rates.items() if subgroup not in absent}
            margin.set_params(**{name: kept})


def _merge_small(subgroups: Groups, positive: Mask) -> Groups:
    """Within each class, move the rows of small subgroups into the largest one."""
    codes = subgroups.codes.copy()
    for in_class in (positive, ~positive):
        counts = np.bincount(codes[in_class], minlength=len(subgroups.names))
        codes[in_class & (counts[codes] < _FEWEST_ROWS)] = counts.argmax()
    return Groups(codes, subgroups.names)


def _loss(scores: Array, strata: Strata) -> float:
    """With one class's rates just met, the other's largest error as a multiple of its rate."""
    # Each stratum's scores are signed so that its errors are the low ones.
    counted = [
        (goal, goal.stratum.sign * scores[strata.codes == k])
        for k, (goal, rows) in enumerate(zip(strata.goals, strata.counts, strict=True))
        if rows >= _FEWEST_ROWS
    ]
    rated_sides = [goal.stratum.side for goal, _ in counted if goal.rate is not None]
    if not rated_sides:
        return 0.0
    side = rated_sides[0]
    threshold = min(
        np.quantile(own, goal.rate or 0.0) for goal, own in counted if goal.stratum.side == side
    )
    other_errors = [
        np.mean(own <= -threshold) / (goal.rate or 1.0)
        for goal, own in counted
        if goal.stratum.side != side
    ]
    return float(max(other_errors, default=0.0))
