"""A linear classifier's weights, by column and value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from socp_margin.estimators.encoder import feature_name, features_of, units
from socp_margin.estimators.training import Trained
from socp_margin.estimators.wrapped import sign_of


class Weight(NamedTuple):
    """The weight of a column's number or, with a ``value``, of its having that value.

    The value "" is a gap. ``effect`` is the weight times the feature's standard deviation.
    """

    name: str
    column: str
    value: str | None
    weight: float
    effect: float


def weights_of(trained: Trained, names: Sequence[str]) -> tuple[list[Weight], float]:
    """The weights, and b. A row is positive when its weights sum to more, with a gap's number as 0.

    Numbers are in the file's units, or are normal scores if they were mapped to those. Sparse rows
    have no encoder, and their columns have these ``names``.
    """
    encoder, classifier = trained.encoder, trained.classifier
    if encoder is None:
        w = sign_of(classifier) * classifier.coef_[0] + 0.0
        figures = zip(names, w.tolist(), (w * trained.deviations).tolist(), strict=True)
        return [Weight(name, name, None, *each) for name, *each in figures], trained.solution.b
    sign, (shift, unit), columns = sign_of(classifier), units(encoder), encoder.columns_
    w = sign * classifier.coef_[0] / unit + 0.0
    b, effects = float(w @ shift - sign * classifier.intercept_[0]), w * trained.deviations
    numbers = [column for column in columns if column.kind == "number"]
    if len(gappy := np.flatnonzero([column.gaps for column in numbers])):
        w[len(numbers) : len(numbers) + len(gappy)] += (
            w[: len(numbers)] * encoder.imputer_.statistics_
        )[gappy]
    found = zip(features_of(columns), w.tolist(), effects.tolist(), strict=True)
    ordered = sorted(
        found, key=lambda each: (each[0].column, each[0].level is not None, each[0].level)
    )
    return [
        Weight(feature_name(columns, feature), columns[feature.column].name, feature.level, *each)
        for feature, *each in ordered
    ], b
