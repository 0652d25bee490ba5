"""A linear classifier's weights, by column and value."""

from collections.abc import Sequence
from typing import NamedTuple

from socp_margin.estimators.encoder import FeatureOrigin, feature_name, features_of, units
from socp_margin.estimators.fitted import sign_of
from socp_margin.estimators.training import Trained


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
    """The weights, and b. A row is positive if its weighted sum exceeds b, with a gap counted as 0.

    Numbers are in the file's units, or are normal scores if they were mapped to those. Sparse rows
    have no encoder, and their columns have these ``names``.
    """
    if trained.encoder is None:
        return _sparse_weights(trained, names), trained.solution.b
    encoder, classifier = trained.encoder, trained.classifier
    columns = encoder.columns_
    sign = sign_of(classifier)
    shift, unit = units(encoder)
    # Adding zero turns −0 into 0, which prints better.
    w = sign * classifier.coef_[0] / unit + 0.0
    b = float(w @ shift - sign * classifier.intercept_[0])
    effects = w * trained.deviations

    # The model fills a gap with the median. Moving that term to the gap's indicator lets a reader
    # count the number itself as 0. The indicators follow the numbers.
    numbers = [column for column in columns if column.kind == "number"]
    with_gaps = [k for k, column in enumerate(numbers) if column.gaps]
    for indicator, k in enumerate(with_gaps, start=len(numbers)):
        w[indicator] += w[k] * encoder.imputer_.statistics_[k]

    weights = {
        feature: Weight(
            name=feature_name(columns, feature),
            column=columns[feature.column].name,
            value=feature.level,
            weight=float(w[k]),
            effect=float(effects[k]),
        )
        for k, feature in enumerate(features_of(columns))
    }
    return [weights[feature] for feature in sorted(weights, key=_table_order)], b


def _sparse_weights(trained: Trained, names: Sequence[str]) -> list[Weight]:
    w = sign_of(trained.classifier) * trained.classifier.coef_[0] + 0.0
    effects = w * trained.deviations
    return [
        Weight(name=name, column=name, value=None, weight=weight, effect=effect)
        for name, weight, effect in zip(names, w.tolist(), effects.tolist(), strict=True)
    ]


def _table_order(feature: FeatureOrigin) -> tuple[int, bool, str]:
    """By column. Within one, its number comes first and its levels follow alphabetically."""
    return feature.column, feature.level is not None, feature.level or ""
