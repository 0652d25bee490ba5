"""Walk through the wrappers around a classifier.

There are four kinds: a pipeline, a frozen estimator, a fitted search, and a tuned or certified
classifier, which puts a threshold of its own on another's score.
"""

from collections.abc import Iterator
from typing import Any


def layers(model: Any) -> Iterator[Any]:
    """The model, and then each estimator inside it, down to the one that computes the score."""
    from sklearn.frozen import FrozenEstimator

    while True:
        yield model
        # A frozen estimator shows the attributes of the one inside it, so it is tested first.
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif is_pipeline(model):
            model = model.steps[-1][1]
        elif is_thresholded(model):
            model = model.estimator_
        else:
            return


def is_pipeline(layer: Any) -> bool:
    """Whether this very layer is a pipeline, and not a frozen estimator around one."""
    return "steps" in getattr(layer, "__dict__", ())


def is_thresholded(layer: Any) -> bool:
    """Whether this very layer subtracts its ``threshold_`` from the score of its ``estimator_``."""
    return {"threshold_", "estimator_"}.issubset(getattr(layer, "__dict__", ()))


def is_encoder(step: Any) -> bool:
    """Whether this is a fitted ``ColumnEncoder``, whose class the lower layers cannot import."""
    return hasattr(step, "expansion") and hasattr(step, "columns_")


def innermost(model: Any) -> Any:
    """The classifier that computes the score."""
    return list(layers(model))[-1]


def deciding_classifier(model: Any) -> Any:
    """The classifier whose threshold decides: the outermost that has one, or else the innermost."""
    for layer in layers(model):
        if is_thresholded(layer):
            break
    return layer


def score_sign(fitted: Any) -> int:
    """The factor, 1 or −1, that makes a scorer's score high for the label that sorts last."""
    scorer = deciding_classifier(fitted)
    # A Solution scores its positive class high, however the labels sort.
    if hasattr(scorer, "distance_bounds"):
        high, low = scorer.problem.classes.labels
    else:
        low, high = getattr(fitted, "classes_", (0, 1))
    return -1 if high < low else 1


def total_threshold(model: Any) -> float:
    """How far the model's score lies below that of its innermost classifier."""
    return float(sum(layer.threshold_ for layer in layers(model) if is_thresholded(layer)))


def first_step(model: Any) -> Any:
    """The estimator that a model's rows reach first."""
    for layer in layers(model):
        if is_pipeline(layer):
            return first_step(next(step for _, step in layer.steps if hasattr(step, "fit")))
    return layer


def last_step(model: Any) -> Any:
    """The estimator that ends a pipeline, or else the model itself.

    It enters no other wrapper, so the result of an unfitted model is one that ``fit`` will train.
    """
    while is_pipeline(model):
        model = model.steps[-1][1]
    return model
