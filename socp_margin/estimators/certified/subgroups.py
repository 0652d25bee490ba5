"""Train a margin classifier to rank rows so that one threshold serves every subgroup.

Only training rows have a say. A choice that looked at the held-out rows would void the confidence.
"""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone

from socp_margin._util.types import Array, Data
from socp_margin.data.groups import Groups
from socp_margin.errors import MarginError
from socp_margin.estimators.margin import MarginClassifier
from socp_margin.estimators.strata import Strata
from socp_margin.estimators.wrapped import last_step
from socp_margin.margin.rates import NAMES

_FEWEST = 10  # rows of a subgroup in a class. Fewer would bend the plane to their noise


def fit_for_subgroups(
    scorer: Any, X: Data, y: Data, subgroups: Groups, strata: Strata, **more: Any
) -> Any:
    """The scorer as it is or, if that ranks these rows better, with an ellipsoid a subgroup."""
    margin = last_step(scorer)
    if not isinstance(margin, MarginClassifier):
        return scorer.fit(X, y, **more)
    names, codes = np.fromiter(subgroups.names, dtype=object), subgroups.codes.copy()
    if by_name := {k: rate for k in NAMES if hasattr(rate := getattr(margin, k), "keys")}:
        held_whole = set(subgroups.names) - set(names[codes])
        for key, rate in by_name.items():
            margin.set_params(**{key: {k: r for k, r in rate.items() if k not in held_whole}})
        return scorer.fit(X, y, **more, **_arguments(scorer, names[codes]))
    rival, plain = clone(scorer), scorer.fit(X, y, **more)
    for own in (strata.positive, ~strata.positive):
        counts = np.bincount(codes[own], minlength=len(names))
        codes[own & (counts[codes] < _FEWEST)] = counts.argmax()
    if margin.shrinkage == "default":  # each covariance now rests on fewer rows
        last_step(rival).set_params(shrinkage="auto")
    try:
        rival.fit(X, y, **more, **_arguments(rival, names[codes]))
    except (MarginError, ValueError, MemoryError):
        return plain
    # The class that is certified as positive need not be the one that the scorer calls so.
    sign = 1 if y[strata.positive][0] == plain.classes_[1] else -1
    return min(plain, rival, key=lambda model: _loss(sign * model.decision_function(X), strata))


def _arguments(scorer: Any, subgroups: Data) -> dict[str, Any]:
    """The arguments of ``fit`` that bring the subgroups to the last step."""
    if get_config()["enable_metadata_routing"]:
        last_step(scorer).set_fit_request(subgroups=True)
    elif hasattr(scorer, "steps"):
        name, step = scorer.steps[-1]
        return {f"{name}__{key}": subgroups for key in _arguments(step, subgroups)}
    return {"subgroups": subgroups}


def _loss(scores: Array, strata: Strata) -> float:
    """With one class's rates just met, the other's largest error as a multiple of its rate."""
    signed = [
        (part, (1 - 2 * part.side) * scores[strata.codes == k])
        for k, part in enumerate(strata.parts)
        if strata.counts[k] >= _FEWEST
    ]
    rated = [(part, own) for part, own in signed if part.rate is not None]
    if not rated:
        return 0.0
    side = rated[0][0].side
    cut = min(np.quantile(own, part.rate or 0.0) for part, own in rated if part.side == side)
    others = (np.mean(own <= -cut) / (p.rate or 1.0) for p, own in signed if p.side != side)
    return float(max(others, default=0.0))
