"""The moments of each label's rows: all that a linear problem keeps of its data."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.types import Array, Data, Indices, Matrix
from socp_margin.data import inputs
from socp_margin.data.groups import Groups
from socp_margin.data.labels import as_labels, distinct_labels, require_at_most_two
from socp_margin.moments.statistics import Statistics


class Part(NamedTuple):
    """The rows of one subgroup that have one label."""

    label: Any
    subgroup: Any


class Summary(dict[Any, Statistics]):
    """The statistics of each label's rows, or of each ``Part`` if there are subgroups.

    A linear estimator takes it in place of X and y.
    """

    @property
    def count(self) -> float:
        """The number of rows, or their total weight."""
        return sum(each.count or 0.0 for each in self.values())

    @property
    def labels(self) -> list[Any]:
        """The distinct labels."""
        return list(dict.fromkeys(key.label if isinstance(key, Part) else key for key in self))


def summarise(
    X: Matrix,
    labels: NDArray[Any],
    weights: Array | None,
    names: tuple[str, ...] | None = None,
    subgroups: Groups | None = None,
) -> Summary:
    """Moments by label, and perhaps by subgroup. Rows that have no weight make no entry."""
    summary = Summary()
    for key, members in parts_of(labels, subgroups):
        if weights is None or weights[members].any():
            summary[key] = Statistics.of_rows(X, members, weights, names)
        else:
            inputs.require_finite(X, "X", names)
    return summary


def parts_of(labels: NDArray[Any], subgroups: Groups | None) -> Iterator[tuple[Any, Indices]]:
    """Each key of these rows' summary, with its rows."""
    for label in require_at_most_two(distinct_labels(labels)):
        members = np.flatnonzero(labels == label)
        if subgroups is None:
            yield label, members
            continue
        codes = subgroups.codes[members]
        for code in np.unique(codes):
            yield Part(label, subgroups.names[code]), members[codes == code]


def summarise_chunk(X: Data, y: Data, sample_weight: Data = None) -> Summary:
    """The summary of some of a user's rows, which may hold one class or have no weight."""
    rows = inputs.as_rows(X)
    weights = inputs.as_weights(sample_weight, rows.shape[0], chunk=True)
    return summarise(rows, as_labels(y, rows.shape[0]), weights, inputs.column_names(X))


def combine(*summaries: Summary) -> Summary:
    """The summary of all their rows together."""
    total = Summary()
    for summary in summaries:
        for key, statistics in summary.items():
            total[key] = total[key].merge(statistics) if key in total else statistics
    require_at_most_two(total.labels)
    return total
