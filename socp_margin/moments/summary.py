"""The moments of each label's rows: all that a linear problem keeps of its data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.types import Array, Data, Matrix
from socp_margin.data import inputs
from socp_margin.data.labels import as_labels, distinct_labels, require_at_most_two
from socp_margin.moments.statistics import Statistics


class Summary(dict[Any, Statistics]):
    """The statistics of each label's rows. A linear estimator takes it in place of X and y."""


def summarise(
    X: Matrix, labels: NDArray[Any], weights: Array | None, names: tuple[str, ...] | None = None
) -> Summary:
    """Moments by label. A label whose rows have no weight is left out."""
    summary = Summary()
    for label in require_at_most_two(distinct_labels(labels)):
        members = np.flatnonzero(labels == label)
        if weights is None or weights[members].any():
            summary[label] = Statistics.of_rows(X, members, weights, names)
        else:
            inputs.require_finite(X, "X", names)
    return summary


def summarise_chunk(X: Data, y: Data, sample_weight: Data = None) -> Summary:
    """The summary of some of a user's rows, which may hold one class or have no weight."""
    rows = inputs.as_rows(X)
    weights = inputs.as_weights(sample_weight, rows.shape[0], chunk=True)
    return summarise(rows, as_labels(y, rows.shape[0]), weights, inputs.column_names(X))


def combine(*summaries: Summary) -> Summary:
    """The summary of all their rows together."""
    total = Summary()
    for summary in summaries:
        for label, moments in summary.items():
            total[label] = total[label].merge(moments) if label in total else moments
    require_at_most_two(list(total))
    return total
