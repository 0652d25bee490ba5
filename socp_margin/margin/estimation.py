"""From labelled rows to the two classes of a problem."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from socp_margin._util.types import Data, Matrix, is_count
from socp_margin.data import inputs
from socp_margin.data.groups import Groups, as_groups
from socp_margin.data.labels import Side, as_labels, distinct_labels, order_classes
from socp_margin.data.partitions import is_dask, reduce_rows, require_paired
from socp_margin.errors import InputError
from socp_margin.kernels.features import lift
from socp_margin.kernels.functions import Kernel
from socp_margin.kernels.training import TrainingRows
from socp_margin.margin.classes import Classes
from socp_margin.margin.members import Member
from socp_margin.margin.strata import Stratum
from socp_margin.moments.shrinkage import check_shrinkage, shrink
from socp_margin.moments.summary import Part, Summary, combine, summarise, summarise_chunk
from socp_margin.notes import Message, Setting, warn

# Each subgroup adds two cones. More subgroups than this are most likely identifiers of subjects.
MAX_SUBGROUPS = 1000

# Inner products pay off for sparse rows with at least so many columns for each row, unless a dense
# copy of the rows would hold fewer than _SMALL_COPY numbers.
_COLUMNS_PER_ROW = 4
_SMALL_COPY = 2**20
# Inner products keep half of the digits of a column whose squares add up to this share of the
# largest row's. They are used unless more than _LOST_COLUMNS of the columns are smaller than that.
_RESOLUTION = 1e-8
_LOST_COLUMNS = 0.01


@dataclass(frozen=True)
class MomentEstimator:
    """An estimator of two classes' moments, with the arguments of ``MarginProblem.from_data``."""

    pos_label: Any = None
    shrinkage: float | str | None = None
    kernel: Any = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    n_landmarks: int | None = None

    def __post_init__(self) -> None:
        check_shrinkage(self.shrinkage)
        if self.n_landmarks is not None and not is_count(self.n_landmarks):
            raise InputError(
                Message(
                    "{name} must be a whole number from 1 up, not {value!r}.",
                    name=Setting("n_landmarks"),
                    value=self.n_landmarks,
                )
            )

    def summarise(
        self,
        X: Data,
        y: Data,
        sample_weight: Data,
        subgroups: Data = None,
        *,
        by_gram: bool = False,
    ) -> tuple[Summary, TrainingRows | None]:
        """The moments of each class, and with a kernel, the rows under its feature map.

        ``by_gram`` treats the linear kernel as any other, so that wide sparse rows stay sparse.
        """
        if isinstance(X, Summary):
            return X, None
        if is_dask(X):
            return self._summarise_dask(X, y, sample_weight, subgroups), None
        require_paired(X, y=y, sample_weight=sample_weight, subgroups=subgroups)
        rows, names = inputs.as_rows(X), inputs.column_names(X)
        labels = as_labels(y, rows.shape[0])
        weights = inputs.as_weights(sample_weight, rows.shape[0])
        parts = None if subgroups is None else _as_subgroups(subgroups, rows.shape[0])
        for label in order_classes(distinct_labels(labels), self.pos_label):
            if weights is not None and not weights[labels == label].any():
                raise InputError(
                    f"Class {label!r} has no weight. Give rows of more than one class."
                )
        if by_gram or self.kernel != "linear":
            inputs.require_finite(rows, "X", names)
        kernel = Kernel.resolve(self.kernel, self.gamma, self.degree, self.coef0, rows, weights)
        if kernel.kind == "linear" and not by_gram:
            return summarise(rows, labels, weights, names, parts), None
        n_landmarks = None if by_gram else self.n_landmarks
        features, summary = lift(kernel, rows, labels, weights, n_landmarks, parts)
        return summary, TrainingRows(features, rows, labels, weights, parts)

    def _summarise_dask(self, X: Data, y: Data, sample_weight: Data, subgroups: Data) -> Summary:
        if subgroups is not None:
            raise InputError(
                "Subgroups need rows in memory. For Dask data, take Moments.from_data of each "
                "subgroup of each class, and pass those to MarginProblem as mappings."
            )
        if self.kernel != "linear":
            raise InputError(
                "Dask input needs the linear kernel. For another, map the rows through "
                "scikit-learn's Nystroem first, or fit a sample that fits in memory."
            )
        if y is None:
            raise InputError("y is None. Give a label for each row of X.")
        summary = reduce_rows(summarise_chunk, combine, X, y=y, sample_weight=sample_weight)
        if not summary:
            raise InputError("No row has any weight. Give rows of both classes.")
        return summary

    def classes(
        self, summary: Summary, training: TrainingRows | None, names: tuple[str, ...] | None
    ) -> Classes:
        """The two classes of a summary, positive first, with their covariances shrunk."""
        order = order_classes(summary.labels, self.pos_label)
        if training is not None and training.features.kernel.kind == "linear":
            # These features stand in for the columns, so shrink as in the columns' own space.
            n_features = training.features.shape[1]
        else:
            n_features = len(next(iter(summary.values())).origin)
        members = []
        for key, statistics in summary.items():
            divided = isinstance(key, Part)
            label, subgroup = key if divided else (key, None)
            shrunk, amount = shrink(statistics, self.shrinkage, n_features)
            stratum = Stratum(Side(order.index(label)), divided, subgroup)
            members.append(Member(stratum, shrunk, amount))
        if self.shrinkage == "auto":
            _warn_of_small_weights(members, order)
        return Classes.of_members(members, order, names, training)


def _warn_of_small_weights(members: list[Member], labels: tuple[Any, Any]) -> None:
    """Warn once if weights that are not counts have misled automatic shrinkage."""
    for member in members:
        # A class with any spread has two rows or more, so a smaller count comes from its weights.
        count = member.statistics.count or 0.0
        if member.shrinkage and count < 2:
            warn(
                Message(
                    "Sample weights count as rows, and those of class {label!r} add up to "
                    "{count:.3g}, so automatic shrinkage is {amount:.3g}. Scale the weights to "
                    "average 1, or give {shrinkage} as a number.",
                    label=labels[member.side],
                    count=count,
                    amount=member.shrinkage,
                    shrinkage=Setting("shrinkage"),
                )
            )
            return


def _as_subgroups(subgroups: Data, rows: int) -> Groups:
    parts = subgroups if isinstance(subgroups, Groups) else as_groups(subgroups, rows, "subgroups")
    if len(parts.names) > MAX_SUBGROUPS:
        raise InputError(
            Message(
                "There are {count:,} subgroups, and each gets its own rate. Merge them into at "
                "most {most:,}. If they are subjects, pass them as {groups} instead.",
                count=len(parts.names),
                most=MAX_SUBGROUPS,
                groups=Setting("groups"),
            )
        )
    return parts


def gram_floor(X: Matrix) -> float | None:
    """The narrowest margin that the rows' inner products resolve, or None to do without them.

    They suit sparse rows so wide that a factor of the covariance would be a large dense copy. But
    they square the columns' sizes, so a margin that rests on a few tiny columns can be lost.
    """
    rows, columns = X.shape
    if not sparse.issparse(X) or not X.nnz:
        return None
    if columns < _COLUMNS_PER_ROW * rows or rows * columns < _SMALL_COPY:
        return None
    squares = np.square(X.data, dtype=float)
    by_column = np.bincount(X.indices, squares)
    by_row = np.bincount(np.repeat(np.arange(rows), np.diff(X.indptr)), squares)
    resolved = _RESOLUTION * by_row.max()
    informative = by_column[by_column > 0]
    if not (informative.size and resolved < np.quantile(informative, _LOST_COLUMNS)):
        return None
    return 0.0 if resolved < informative.min() else math.sqrt(resolved)
