"""Count a model's errors on labelled rows, in memory or in a table of any length."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from socp_margin._util.progress import Advance
from socp_margin._util.types import Data, Indices
from socp_margin.data.labels import as_labels, distinct_labels, is_missing
from socp_margin.data.partitions import is_dask
from socp_margin.data.ranges import far_warning, sampled_rows
from socp_margin.data.reservoir import Reservoir
from socp_margin.data.schema import MAX_LEVELS, Levels
from socp_margin.errors import InputError
from socp_margin.learn.certified import CertifiedClassifier
from socp_margin.learn.classifier import MarginClassifier, obstacle_of
from socp_margin.learn.encoding import training_ranges
from socp_margin.learn.evaluation import ErrorCounts, Evaluation
from socp_margin.learn.held_out import SAMPLED, HeldOut
from socp_margin.learn.parts import first_step, last_step, layout_of, sign_of
from socp_margin.learn.scoring import TableScorer
from socp_margin.learn.tally import Tally
from socp_margin.learn.tuned import MarginClassifierCV
from socp_margin.margin.bounds import check_rate
from socp_margin.margin.problem import classes_of
from socp_margin.margin.rates import ByRate
from socp_margin.margin.solution import Solution
from socp_margin.tables.dataset.labels import KnownLabels
from socp_margin.tables.table import Table


class _Claims(NamedTuple):
    """The two rates that a model states, and for each some subgroups that it is stated of."""

    rates: Sequence[Any] = (None, None)
    subgroups: Sequence[Iterable[Any]] = ((), ())


class TableEvaluation(NamedTuple):
    """A ``result`` with its two ``labels``, a sample of the scores, and the rows ``dropped``."""

    result: Evaluation
    labels: tuple[Any, Any]
    held: HeldOut
    dropped: int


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
    confidence, (labels, stated) = check_rate(confidence, "confidence"), _claims(model)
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
    return _result(tally, confidence, stated, names)


def evaluate_table(
    model: Any,
    table: Table,
    label: int,
    subgroup: int | None,
    ignore: Sequence[str],
    drop_missing: bool,
    advance: Advance,
) -> TableEvaluation:
    """Check a saved model on a table, in one pass and constant memory."""
    (labels, stated), sign = _claims(model), sign_of(model)
    others = [] if subgroup is None else [subgroup]
    scorer = TableScorer(model, table, ignore, drop_missing, label, others)
    tally, levels, samples = Tally(), Levels(), (Reservoir(SAMPLED), Reservoir(SAMPLED))
    filled = np.zeros(len(scorer.coder.numeric), dtype=int)
    for rows, kept, scores in scorer.read():
        if not scorer.sparse:
            filled += np.isnan(rows.numbers)[kept].sum(axis=0)
        positive = labels.positive(table, label, rows.texts[-1], kept, rows.lines)
        codes: Indices = np.zeros(len(scores), dtype=np.intp)
        if subgroup is not None:
            used, codes = np.unique(rows.texts[-2].codes[kept], return_inverse=True)
            codes = levels.codes([rows.texts[-2].values[k] for k in used]).astype(np.intp)[codes]
            if len(levels.names) > MAX_LEVELS:
                raise InputError(
                    f"{table.names[subgroup]!r} has more than {MAX_LEVELS:,} values. Give "
                    "--subgroup a column with a few, such as a site or an age band."
                )
        tally.add(positive, (scores > 0) == (sign > 0), codes)
        for sample, own in zip(samples, (positive, ~positive), strict=True):
            sample.add(sign * scores[own])
        advance(table.reader.share_read)
    gappy = zip(scorer.coder.numeric, filled.tolist(), strict=True)
    if listed := ", ".join(f"{table.names[j]} ({n:,})" for j, n in gappy if n):
        table.note(f"The model filled gaps as it learnt to in training: {listed}.")
    names = None if subgroup is None else [name or None for name in levels.names]
    held = HeldOut(samples[0].rows, samples[1].rows)
    return TableEvaluation(
        _result(tally, 0.95, stated, names), labels.classes, held, scorer.gaps.dropped
    )


def _result(
    tally: Tally, confidence: float, claims: _Claims, names: list[Any] | None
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


def _claims(model: Any) -> tuple[KnownLabels, _Claims]:
    """A model's classes, and the rates that it states."""
    if isinstance(model, Solution):
        problem, members = model.problem, classes_of(model.problem).members
        named = [[m.subgroup for m in members if m.divided and m.side == side] for side in (0, 1)]
        claims = _Claims((problem.max_fnr, problem.max_fpr), named)
        return KnownLabels(*classes_of(problem).labels), claims
    if isinstance(model, FrozenEstimator):
        return _claims(model.estimator)
    if hasattr(model, "best_estimator_"):
        return _claims(model.best_estimator_)
    if hasattr(model, "steps"):
        return _claims(last_step(model))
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
        return KnownLabels(classes[1], classes[0]), _Claims()
    positive, negative = classes[:: -sign_of(model)]
    layout = layout_of(last_step(model, innermost=True))
    labels = KnownLabels(positive, negative, layout.positives if layout else None)
    if isinstance(model, MarginClassifier):
        return labels, _Claims(
            (model.max_fnr_, model.max_fpr_), getattr(model, "binding_", ((), ()))
        )
    rates = model.max_fnr, model.max_fpr
    if isinstance(model, CertifiedClassifier):
        return labels, _Claims(
            rates, (model.certificate_.fnr_bounds, model.certificate_.fpr_bounds)
        )
    return labels, _Claims(rates)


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
