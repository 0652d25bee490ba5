"""The input columns that a model with ``max_features`` chose, which are all that it needs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from socp_margin._util.wrappers import innermost, is_pipeline, layers
from socp_margin.estimators.encoder import ColumnEncoder, features_of


def chosen_inputs(model: Any) -> list[int] | None:
    """The positions of the inputs that have any weight.

    The result is None if there was no limit on them, or if a step hides where a feature came from.
    """
    classifier = innermost(model)
    if getattr(classifier, "max_features", None) is None or not hasattr(classifier, "coef_"):
        return None
    chosen = np.flatnonzero(classifier.coef_[0]).tolist()
    steps = [step for layer in layers(model) if is_pipeline(layer) for step in _steps(layer[:-1])]
    for step in reversed(steps):
        if isinstance(step, ColumnEncoder):
            origins = features_of(step.columns_)
            chosen = sorted({origins[k].column for k in chosen})
        elif not _keeps_columns(step):
            return None
    return list(chosen)


def _steps(pipeline: Any) -> Iterator[Any]:
    for _, step in pipeline.steps:
        if is_pipeline(step):
            yield from _steps(step)
        elif hasattr(step, "fit"):
            yield step


def _keeps_columns(step: Any) -> bool:
    """Whether a step that can be saved makes one feature of each input, in the same order."""
    if hasattr(step, "statistics_"):
        return not step.add_indicator and len(step.get_feature_names_out()) == step.n_features_in_
    return isinstance(step, OneToOneFeatureMixin)
