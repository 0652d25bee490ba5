"""Count a model's errors on labelled rows in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.types import Data, Indices, Mask
from socp_margin._util.wrappers import deciding_classifier, innermost
from socp_margin.data.frames import frame_names
from socp_margin.data.labels import Side, as_labels, distinct_labels, is_missing
from socp_margin.data.partitions import predict_paired
from socp_margin.errors import InputError
from socp_margin.estimators.certified.classifier import CertifiedClassifier
from socp_margin.estimators.cv.classifier import MarginClassifierCV
from socp_margin.estimators.familiar import warn_of_unfamiliar_rows
from socp_margin.estimators.fitted import layout_of, sign_of
from socp_margin.estimators.margin import MarginClassifier, obstacle_of
from socp_margin.evaluation.decisions import FLAGGED, REFERRED, decisions, zone_width
from socp_margin.evaluation.result import Evaluation, MeasuredRates, unchecked_warning
from socp_margin.evaluation.subgroups import Division, coverage
from socp_margin.margin.bounds import check_rate
from socp_margin.margin.rates import ByRate
from socp_margin.margin.solution import Solution
from socp_margin.metrics.counts import ErrorCounter
from socp_margin.notes import warn
from socp_margin.tables.dataset.labels import KnownLabels

DEFAULT_CONFIDENCE = 0.95


class Claims(NamedTuple):
    """The two rates that a model states, and for each the subgroups that it was fitted with.

    A rate is a number, a mapping from subgroup to number, or None. Both pairs are indexed by Side.
    ``column`` is the name that the subgroups had in the training table, if it is remembered.
    With a grey zone, the rates are those of its two thresholds.
    """

    rates: Sequence[Any] = (None, None)
    subgroups: Sequence[Iterable[Any]] = ((), ())
    column: str | None = None
    has_zone: bool = False


def evaluate(
    model: Any, X: Data, y: Data, *, subgroups: Data = None, confidence: float = DEFAULT_CONFIDENCE
) -> Evaluation:
    """Check a fitted model's error rates on labelled rows that it has not seen.

    Parameters
    ----------
    model : fitted classifier or Solution
        One of this library's estimators, a pipeline or search that ends in one, or a ``Solution``.
        Any other binary classifier is measured too. It states no rate, and its positive class is
        ``classes_[1]``.
    X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
        The rows, as ``model.predict`` takes them. The intervals and tests assume that they are
        independent, so give one row for each subject.
    y : array-like of shape (n_rows,)
        The true class of each row.
    subgroups : array-like of shape (n_rows,), default None
        The part of the population that each row is from, such as its hospital. If the model was
        fitted with ``--subgroup``, None means that column of a data frame X.
    confidence : float, default 0.95
        The confidence of the intervals, and of the test behind ``broken``.

    Returns
    -------
    Evaluation
        The rates with their intervals, overall and in each subgroup. Its ``broken`` says whether a
        stated rate is shown to be exceeded. It prints as a table.

    Raises
    ------
    InputError
        If the model is not a fitted classifier of two classes, or y holds a label that it does not
        know.

    Warns
    -----
    MarginWarning
        If the rows are unlike the training rows, or the model states rates for subgroups that they
        do not show.

    See Also
    --------
    CertifiedClassifier : Sets a threshold whose rates hold on new data.

    Examples
    --------
    This model divides the classes at 5. Half of the new positives lie below that, which is too many
    to be chance.

    >>> import socp_margin as sm
    >>> model = sm.MarginClassifier(0.2, 0.2).fit([[0], [2], [8], [10]], [0, 0, 1, 1])
    >>> X = [[1]] * 40 + [[4]] * 20 + [[9]] * 20
    >>> result = sm.evaluate(model, X, [0] * 40 + [1] * 40)
    >>> result.fnr, result.fpr, result.broken
    (0.5, 0.0, True)
    >>> [round(end, 2) for end in result.fnr_interval]
    [0.34, 0.66]
    """
    confidence = check_rate(confidence, "confidence")
    labels, claims = claims_of(model)
    own = X[claims.column] if claims.column in (frame_names(X) or ()) else None
    X = _features(model, X)
    answer = model.decision_function if claims.has_zone else model.predict
    answers, y, subgroups, own = predict_paired(
        answer, X, y=y, subgroups=subgroups, remembered_subgroups=own
    )
    warn_of_unfamiliar_rows(model, X)
    if claims.has_zone:
        decided = decisions(model, np.asarray(answers))
        alarm, referred = decided == FLAGGED, decided == REFERRED
    else:
        alarm, referred = np.asarray(answers) == labels.classes[Side.POSITIVE], None
    positive = _is_positive(as_labels(y, len(alarm)), labels)
    codes, division = _divide(subgroups, own, len(alarm))
    counter = ErrorCounter()
    counter.add(positive, alarm, codes, referred)
    result = evaluation_of(counter, confidence, claims, division)
    if warning := unchecked_warning(result):
        warn(warning)
    return result


def evaluation_of(
    counter: ErrorCounter, confidence: float, claims: Claims, division: Division
) -> Evaluation:
    """Set the errors that were counted beside what the model states."""
    subgroups = {
        name: MeasuredRates(**asdict(counts), confidence=confidence)
        for name, counts in counter.by_subgroup(division.names).items()
    }
    listed = division._replace(names=list(subgroups))
    covered = [coverage(claims.rates[side], claims.subgroups[side], listed) for side in Side]
    return Evaluation(
        **asdict(counter.total),
        confidence=confidence,
        max_fnr=_overall(claims.rates[Side.POSITIVE]),
        max_fpr=_overall(claims.rates[Side.NEGATIVE]),
        subgroups=subgroups,
        stated_by_subgroup=ByRate(*(each.stated for each in covered)),
        unchecked=ByRate(*(each.unchecked for each in covered)),
        subgroup_column=claims.column,
        has_zone=claims.has_zone,
    )


def _overall(rate: Any) -> Any:
    """Every subgroup's rate is at most the loosest, and so is that of any mixture of them."""
    return max(rate.values()) if hasattr(rate, "keys") else rate


def claims_of(model: Any) -> tuple[KnownLabels, Claims]:
    """A model's classes, and the rates that it states."""
    classifier = deciding_classifier(model)
    if isinstance(classifier, Solution):
        return _claims_of_solution(classifier)
    classes = _two_classes(classifier)
    if isinstance(classifier, MarginClassifier):
        rates = classifier.max_fnr_, classifier.max_fpr_
        claims = Claims(rates, getattr(classifier, "binding_", ((), ())))
    elif isinstance(classifier, CertifiedClassifier):
        rates = classifier.max_fnr, classifier.max_fpr
        certificate = classifier.certificate_
        claims = Claims(rates, (certificate.fnr_bounds, certificate.fpr_bounds))
    elif isinstance(classifier, MarginClassifierCV):
        claims = Claims((classifier.max_fnr, classifier.max_fpr))
    else:
        return KnownLabels(classes[1], classes[0]), Claims()
    claims = claims._replace(has_zone=zone_width(classifier) > 0)
    negative, positive = classes if sign_of(classifier) > 0 else reversed(classes)
    layout = layout_of(innermost(classifier))
    if layout is None:
        return KnownLabels(positive, negative), claims
    claims = claims._replace(column=layout.subgroup)
    return KnownLabels(positive, negative, layout.positives), claims


def _claims_of_solution(solution: Solution) -> tuple[KnownLabels, Claims]:
    problem = solution.problem
    subgroups: tuple[list[Any], list[Any]] = [], []
    for member in problem.classes.members:
        if member.stratum.divided:
            subgroups[member.stratum.side].append(member.stratum.subgroup)
    claims = Claims((problem.max_fnr, problem.max_fpr), subgroups)
    return KnownLabels(*problem.classes.labels), claims


def _two_classes(classifier: Any) -> list[Any]:
    if obstacle := obstacle_of(classifier):
        raise obstacle
    classes: list[Any] = np.asarray(getattr(classifier, "classes_", ())).tolist()
    if len(classes) != 2 or not hasattr(classifier, "predict"):
        has = f"has {len(classes)} classes" if classes else "has no classes_"
        raise InputError(
            "evaluate needs a fitted classifier of two classes, and this "
            f"{type(classifier).__name__} {has}. Fit one first, or open a saved one with sm.load."
        )
    return classes


def _features(model: Any, X: Data) -> Data:
    """Of a frame like the table that the model was fitted to, the columns that it takes."""
    names = frame_names(X)
    features = list(getattr(model, "feature_names_in_", ()))
    if not (names and features and layout_of(innermost(model))):
        return X
    # The model itself says which of its columns are lacking.
    present = [name for name in features if name in names]
    if not present:
        return X
    return X[present] if hasattr(X, "iloc") else X.select(present)


def _is_positive(y: Data, labels: KnownLabels) -> Mask:
    is_positive = {}
    for value in distinct_labels(y):
        is_positive[value] = labels.side(value)
        if is_positive[value] is None:
            raise InputError(f"y holds {value!r}, {labels.neither}. Use the labels of training.")
    return np.array([is_positive[value] for value in y.tolist()])


def _divide(given: Data, own: Data, rows: int) -> tuple[Indices | None, Division]:
    """The rows' subgroups: those that were given, or else those in the model's ``own`` column."""
    if given is None and own is None:
        return None, Division()
    codes, names = _code_subgroups(own if given is None else given, rows)
    if own is None:
        return codes, Division(names)
    own_codes, _ = _code_subgroups(own, rows)
    return codes, Division(names, is_models=np.array_equal(codes, own_codes))


def _code_subgroups(subgroups: Data, rows: int) -> tuple[Indices, list[Any]]:
    """The index of each row's subgroup, and the subgroups, with None for a gap."""
    array = np.asarray(subgroups, dtype=object)
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"subgroups needs an entry for each of X's {rows} rows, but its shape is {array.shape}."
        )
    values = [None if is_missing(value) else value for value in array.ravel().tolist()]
    index = {value: k for k, value in enumerate(dict.fromkeys(values))}
    return np.array([index[value] for value in values], dtype=np.intp), list(index)
