"""What a fitted model decides of a row: to clear it, to refer it, or to flag it."""

from typing import Any

import numpy as np

from socp_margin._util.types import Array, Indices
from socp_margin._util.wrappers import deciding_classifier
from socp_margin.estimators.fitted import sign_of

# These are in the order of the scores, as in an estimator's ``verdict_codes``.
CLEARED, REFERRED, FLAGGED = range(3)


def zone_width(model: Any) -> float:
    """The distance between a model's two thresholds, which is 0 if it has no grey zone."""
    lower, upper = getattr(deciding_classifier(model), "thresholds_", (0.0, 0.0))
    return float(upper - lower)


def decisions(model: Any, scores: Array) -> Indices:
    """What one of our models decides of the rows that have this ``decision_function``."""
    if zone_width(model):
        return np.asarray(deciding_classifier(model).verdict_codes(scores))
    return np.where((scores > 0) == (sign_of(model) > 0), FLAGGED, CLEARED)
