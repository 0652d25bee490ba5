"""The estimator inside a certified classifier: the class that it names, and a copy of it."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

from socp_margin._util.wrappers import deciding_classifier, is_pipeline, last_step, layers
from socp_margin.data.labels import Side
from socp_margin.errors import InputError
from socp_margin.estimators.cv.classifier import MarginClassifierCV
from socp_margin.estimators.thresholds import Targets
from socp_margin.margin.solution import Solution
from socp_margin.metrics.held_out import HeldOut, auc
from socp_margin.notes import warn

# These give their members the labels 0 and 1, whatever y holds.
_RECODING = (
    BaggingClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    StackingClassifier,
    VotingClassifier,
)
# The attributes that hold inner estimators, beside those among the parameters.
_MEMBERS = ("estimator", "estimator_", "best_estimator_", "steps")
# A tuned scorer's own threshold is replaced, so it gets a confidence that almost any rows reach.
_RANKING_CONFIDENCE = 0.01
# Guessing gives an area of 0.5 under the ROC curve. A score below this one points the wrong way.
_BACKWARDS_AUC = 0.3


def named_labels(estimator: Any, classes: list[Any]) -> list[Any]:
    """The different values of ``pos_label`` in an estimator, at any depth, and in its grids.

    ``wrappers.layers`` follows only the path of a fitted model's score. This must also search every
    member of an ensemble and every parameter grid, before anything is fitted.
    """
    found: list[Any] = []
    for label in _labels(estimator, classes, {}):
        if label is not None and label not in found:
            found.append(label)
    return found


def _labels(part: Any, classes: list[Any], seen: dict[int, Any]) -> Iterator[Any]:
    # Each part is kept in ``seen``, so that no later object can take over its id.
    if id(part) in seen or isinstance(part, type):
        return
    seen[id(part)] = part
    if isinstance(part, Mapping):
        for name, value in part.items():
            if str(name).rpartition("__")[2] == "pos_label":
                yield from value if _is_sequence(value) else [value]
            else:
                yield from _labels(value, classes, seen)
    elif _is_sequence(part):
        for each in part:
            yield from _labels(each, classes, seen)
    elif isinstance(part, Solution):
        if set(labels := part.problem.classes.labels) == set(classes):
            yield labels[Side.POSITIVE]
    else:
        yield getattr(part, "pos_label", None)
        members = [getattr(part, name, None) for name in _MEMBERS]
        settings = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        for label in _labels([*members, settings], classes, seen):
            recoded = isinstance(part, _RECODING) and label in range(len(classes))
            yield classes[int(label)] if recoded else label


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def require_score(estimator: Any) -> None:
    """Raise unless an estimator gives a score that a threshold can be put on."""
    if not any(hasattr(estimator, name) for name in ("decision_function", "predict_proba")):
        raise InputError("The estimator has no score. It needs decision_function or predict_proba.")
    if isinstance(deciding_classifier(estimator), Solution) and any(
        map(is_pipeline, layers(estimator))
    ):
        raise InputError(
            "A scikit-learn pipeline cannot end in a Solution. Certify the Solution itself on "
            "transformed rows, or end the pipeline in a MarginClassifier."
        )


def own_copy(estimator: Any) -> Any:
    """A copy that no later fit of the original, or of a frozen part of it, can change."""
    try:
        return copy.deepcopy(estimator)
    except (TypeError, RuntimeError, ValueError, copy.Error) as error:
        warn(
            f"The estimator cannot be copied ({error}), so it is used as it is. Refitting or "
            "changing it voids the certificate."
        )
        return estimator


def label_solution(own: Any, classes: NDArray[Any], pos_label: Any) -> None:
    """Give a solution the rows' labels if it has others, as one that was built from moments may."""
    scorer = deciding_classifier(own)
    if isinstance(scorer, Solution) and set(scorer.problem.classes.labels) != set(classes):
        (negative,) = (label for label in classes.tolist() if label != pos_label)
        scorer.problem.classes = replace(scorer.problem.classes, labels=(pos_label, negative))


def require_right_way_round(fitted: Any, held: HeldOut) -> None:
    """Raise if a solution with the labels 1 and 0 ranks the rows backwards.

    Those labels may be no more than the stand-ins that moments are given. Turning the score round
    is no remedy, as a choice that looked at the held-out rows would void the confidence.
    """
    scorer = deciding_classifier(fitted)
    may_be_stand_ins = isinstance(scorer, Solution) and scorer.problem.classes.labels == (1, 0)
    if may_be_stand_ins and auc(held) < _BACKWARDS_AUC:
        raise InputError(
            "The solution takes the label 1 for its positive class, as any from moments does, but "
            "it scores the rows with the label 0 higher. If those are its positive class, swap the "
            "labels in y and use pos_label=1, or build the problem with "
            "MarginProblem.from_data(X, y, ..., pos_label=0)."
        )


def require_classes(fitted: Any, classes: NDArray[Any]) -> None:
    """Raise if a fitted estimator knows other classes than those of the rows."""
    if set(getattr(fitted, "classes_", classes)) != set(classes):
        raise InputError(
            f"The estimator was fitted on the classes {fitted.classes_}, but y holds {classes}. "
            "Use the same labels."
        )


def unfitted_scorer(estimator: Any, targets: Targets, pos_label: Any) -> Any:
    """An unfitted copy. If it tunes itself, then by default for the rate that is to be certified.

    Only its ranking will be used, so its own threshold is made to need almost no rows.
    """
    estimator = own_copy(clone(estimator))
    if isinstance(tuned := last_step(estimator), MarginClassifierCV):
        has_own_rates = tuned.max_fnr is not None or tuned.max_fpr is not None
        asked = tuned if has_own_rates else targets
        # Only a grey zone needs both rates to rank by. Without one, they could make it refuse.
        refer = None not in (asked.max_fnr, asked.max_fpr) and (tuned.refer or targets.refer)
        tuned.set_params(
            max_fnr=asked.max_fnr,
            max_fpr=asked.max_fpr if asked.max_fnr is None or refer else None,
            refer=refer,
            confidence=_RANKING_CONFIDENCE,
            pos_label=pos_label if tuned.pos_label is None else tuned.pos_label,
        )
    return estimator
