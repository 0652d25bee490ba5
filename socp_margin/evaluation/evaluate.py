"""Count a model's errors on labelled rows in memory."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from socp_margin._util.types import Data, Indices
from socp_margin.data.labels import as_labels, distinct_labels, is_missing
from socp_margin.data.partitions import is_dask
from socp_margin.data.ranges import far_warning, sampled_rows
from socp_margin.errors import InputError
from socp_margin.estimators.certified.classifier import CertifiedClassifier
from socp_margin.estimators.cv.classifier import MarginClassifierCV
from socp_margin.estimators.encoder import training_ranges
from socp_margin.estimators.margin import MarginClassifier, obstacle_of
from socp_margin.estimators.wrapped import first_step, last_step, layout_of, sign_of
from socp_margin.evaluation.result import ErrorCounts, Evaluation
from socp_margin.margin.bounds import check_rate
from socp_margin.margin.problem import classes_of
from socp_margin.margin.rates import ByRate
from socp_margin.margin.solution import Solution
from socp_margin.metrics.counts import Tally
from socp_margin.tables.dataset.labels import KnownLabels


class Claims(NamedTuple):
    """The two rates that a model states, and for each some subgroups that it is stated of."""

    rates: Sequence[Any] = (None, None)
    subgroups: Sequence[Iterable[Any]] = ((), ())


def evaluate(
    model: Any, X: Data, y: Data, *, subgroups: Data = None, confidence: float = 0.95
) -> Evaluation:
    """Check a fitted model on labelled rows that it has not seen.

    Parameters
    ----------
    model
        One of this library's estimators, a pipeline or search that ends in one, or a ``Solution``.
        Any other binary classifier is measured too. It states no rate, and its positive class is
        ``classes_[1]``.
    X, y
        The rows, as ``model.predict`` takes them, and their labels. The intervals and tests assume
        that the rows are independent, so give one row for each subject.
    subgroups
        For each row, the part of the population that it belongs to, such as its hospital.
    confidence
        Of the intervals, and of the test behind ``broken``.

    Returns
    -------
    Evaluation
        It has ``fnr``, ``fpr``, ``fnr_interval``, ``fpr_interval``, ``precision``, ``subgroups``
        and ``broken``, and prints as a table.
    """
    confidence, (labels, stated) = check_rate(confidence, "confidence"), claims_of(model)
    called = np.asarray(model.predict(X)) == labels.classes[0]
    _warn_of_far_columns(model, X)
    y = as_labels(y, len(called))
    sides = {value: labels.side(value) for value in distinct_labels(y)}
    for value in (value for value, side in sides.items() if side is None):
        raise InputError(f"y holds {value!r}, {labels.neither}. Use the labels of training.")
    positive = np.array([sides[value] for value in y.tolist()])
    tally, names = Tally(), None
    codes: Indices = np.zeros(len(y), dtype=np.intp)
    if subgroups is not None:
        codes, names = _subgroups(subgroups, len(y))
    tally.add(positive, called, codes)
    return evaluation_of(tally, confidence, stated, names)


def evaluation_of(
    tally: Tally, confidence: float, claims: Claims, names: list[Any] | None
) -> Evaluation:
    parts = {name: ErrorCounts(confidence, *n) for name, n in tally.named(names or []).items()}
    # Every subgroup's rate is at most the loosest, and so is that of any mixture of them.
    fnr, fpr = (max(rate.values()) if hasattr(rate, "keys") else rate for rate in claims.rates)
    own = ByRate(
        *(
            _by_subgroup(rate, known, parts)
            for rate, known in zip(claims.rates, claims.subgroups, strict=True)
        )
    )
    positives, negatives, missed, alarmed = tally.total
    return Evaluation(confidence, positives, negatives, missed, alarmed, fnr, fpr, parts, own)


def _by_subgroup(rate: Any, known: Iterable[Any], names: Collection[Any]) -> dict[Any, float]:
    """The rate that is stated for each of these subgroups. A file spells their names as text."""
    if hasattr(rate, "keys"):
        spelt = {str(name): each for name, each in rate.items()}
        return {name: spelt[str(name)] for name in names if str(name) in spelt}
    same_division = set(map(str, known)) & set(map(str, names))
    return {name: rate for name in names if same_division and name is not None}


def claims_of(model: Any) -> tuple[KnownLabels, Claims]:
    """A model's classes, and the rates that it states."""
    if isinstance(model, Solution):
        problem, members = model.problem, classes_of(model.problem).members
        named = [[m.subgroup for m in members if m.divided and m.side == side] for side in (0, 1)]
        claims = Claims((problem.max_fnr, problem.max_fpr), named)
        return KnownLabels(*classes_of(problem).labels), claims
    if isinstance(model, FrozenEstimator):
        return claims_of(model.estimator)
    if hasattr(model, "best_estimator_"):
        return claims_of(model.best_estimator_)
    if hasattr(model, "steps"):
        return claims_of(last_step(model))
    if obstacle := obstacle_of(model):
        raise obstacle
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    if len(classes) != 2 or not hasattr(model, "predict"):
        has = f"has {len(classes)} classes" if classes else "has no classes_"
        raise InputError(
            f"evaluate needs a fitted classifier of two classes, and this {type(model).__name__} "
            f"{has}. Fit one first, or open a saved one with sm.load."
        )
    if not isinstance(model, MarginClassifier | MarginClassifierCV | CertifiedClassifier):
        return KnownLabels(classes[1], classes[0]), Claims()
    positive, negative = classes[:: -sign_of(model)]
    layout = layout_of(last_step(model, innermost=True))
    labels = KnownLabels(positive, negative, layout.positives if layout else None)
    if isinstance(model, MarginClassifier):
        return labels, Claims(
            (model.max_fnr_, model.max_fpr_), getattr(model, "binding_", ((), ()))
        )
    rates = model.max_fnr, model.max_fpr
    if isinstance(model, CertifiedClassifier):
        return labels, Claims(rates, (model.certificate_.fnr_bounds, model.certificate_.fpr_bounds))
    return labels, Claims(rates)


def _warn_of_far_columns(model: Any, X: Data) -> None:
    """Do for a model that starts with a scaler what a ``ColumnEncoder`` does for itself."""
    first = first_step(getattr(model, "best_estimator_", model))
    if (
        sparse.issparse(X)
        or is_dask(X)
        or not isinstance(first, StandardScaler | QuantileTransformer)
    ):
        return
    rows = X.to_numpy(float, na_value=np.nan) if hasattr(X, "iloc") else np.asarray(X)
    names = getattr(first, "feature_names_in_", [f"column {j + 1}" for j in range(rows.shape[1])])
    sample = rows[sampled_rows(*rows.shape)].astype(float)
    if warning := far_warning(names, training_ranges(first), sample):
        warnings.warn(warning, stacklevel=3)


def _subgroups(subgroups: Data, rows: int) -> tuple[Indices, list[Any]]:
    """The index of each row's subgroup, and the subgroups, with None for a gap."""
    if (array := np.asarray(subgroups, dtype=object)).shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"subgroups needs an entry for each of X's {rows} rows, but its shape is {array.shape}."
        )
    values = [None if is_missing(value) else value for value in array.ravel().tolist()]
    index = {value: k for k, value in enumerate(dict.fromkeys(values))}
    return np.array([index[value] for value in values], dtype=np.intp), list(index)
