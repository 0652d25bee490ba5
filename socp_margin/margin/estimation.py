"""From labelled rows to the two classes of a problem."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from socp_margin._util.types import Data, Matrix, is_count
from socp_margin.data import inputs
from socp_margin.data.groups import Groups, as_groups
from socp_margin.data.labels import Side, as_labels, distinct_labels, order_classes
from socp_margin.data.partitions import is_dask, reduce_rows
from socp_margin.errors import InputError
from socp_margin.kernels.features import lift
from socp_margin.kernels.functions import Kernel
from socp_margin.kernels.training import TrainingRows
from socp_margin.margin.classes import Classes
from socp_margin.margin.members import Member
from socp_margin.margin.strata import Stratum
from socp_margin.moments.shrinkage import check_shrinkage, shrink
from socp_margin.moments.summary import Part, Summary, combine, summarise, summarise_chunk

_SMALL_COPY = 2**20  # numbers
MAX_SUBGROUPS = 1000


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
                f"n_landmarks must be a whole number from 1 up, not {self.n_landmarks!r}."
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
            return summary, None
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
        features, summary = lift(
            kernel, rows, labels, weights, None if by_gram else self.n_landmarks, parts
        )
        return summary, TrainingRows(features, rows, labels, weights, parts)

    def classes(
        self, summary: Summary, training: TrainingRows | None, names: tuple[str, ...] | None
    ) -> Classes:
        """The classes in their roles, shrunk."""
        order = order_classes(summary.labels, self.pos_label)
        features = training.features if training else None
        linear = features is not None and features.kernel.kind == "linear"
        n = features.shape[1] if features and linear else len(next(iter(summary.values())).origin)
        members, warned = [], False
        for key, statistics in summary.items():
            label, subgroup = key if (divided := isinstance(key, Part)) else (key, None)
            shrunk, rho = shrink(statistics, self.shrinkage, n)
            members.append(
                Member(Stratum(Side(order.index(label)), divided, subgroup), shrunk, rho)
            )
            # A class with any spread has two rows or more, unless its weights are no counts.
            if (
                self.shrinkage == "auto"
                and rho
                and (count := statistics.count or 0.0) < 2
                and not warned
            ):
                warned = True
                warnings.warn(
                    f"Sample weights count as rows, and those of class {label!r} add up to "
                    f"{count:.3g}, so automatic shrinkage is {rho:.3g}. Scale the weights to "
                    "average 1, or give shrinkage as a number.",
                    stacklevel=3,
                )
        return Classes.of_members(members, order, names, training)


def _as_subgroups(subgroups: Data, rows: int) -> Groups:
    parts = subgroups if isinstance(subgroups, Groups) else as_groups(subgroups, rows, "subgroups")
    if len(parts.names) > MAX_SUBGROUPS:
        raise InputError(
            f"There are {len(parts.names):,} subgroups, and each gets its own rate. Merge them "
            f"into at most {MAX_SUBGROUPS:,}. If they are subjects, pass them as groups instead."
        )
    return parts


def gram_floor(X: Matrix) -> float | None:
    """The narrowest margin that the rows' inner products resolve, or None to do without them.

    They suit sparse rows so wide that a factor of the covariance would be a large dense copy. But
    they square the columns' sizes, so a margin that rests on a few tiny columns can be lost.
    """
    m, n = X.shape
    if not sparse.issparse(X) or n < 4 * m or m * n < _SMALL_COPY or not X.nnz:
        return None
    squares = np.square(X.data, dtype=float)
    by_column = np.bincount(X.indices, squares)
    resolved = 1e-8 * np.bincount(np.repeat(np.arange(m), np.diff(X.indptr)), squares).max()
    informative = by_column[by_column > 0]
    if not (informative.size and resolved < np.quantile(informative, 0.01)):
        return None
    return 0.0 if resolved < informative.min() else math.sqrt(resolved)
