"""Train an encoder and a margin classifier on coded rows, in constant memory if it is linear."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from socp_margin._util.types import Array
from socp_margin.data.batches import Batches
from socp_margin.data.schema import Column
from socp_margin.errors import InputError
from socp_margin.learn.classifier import MarginClassifier, fit_and_solve
from socp_margin.learn.defaults import moment_estimator
from socp_margin.learn.encoding import ColumnEncoder, expand, prepare, standardise, units
from socp_margin.margin.classes import Classes
from socp_margin.margin.solution import Solution
from socp_margin.moments.statistics import Statistics
from socp_margin.moments.summary import Summary, combine, summarise

# Medians and quantiles come from a sample of at most so many rows, or numbers if that is fewer.
_SAMPLE_ROWS, _SAMPLE_NUMBERS, _SMALLEST_SAMPLE = 100_000, 2**21, 2000


class Trained(NamedTuple):
    """A fitted encoder and classifier, the solution, and the deviation of each expanded feature."""

    encoder: ColumnEncoder
    classifier: MarginClassifier
    solution: Solution
    deviations: Array

    @property
    def model(self) -> Any:
        """What takes rows in the file's units. Plain numbers need no more than a scaler."""
        encoder = self.encoder
        plain = all(column.kind == "number" for column in encoder.columns_)
        if not plain or encoder.impute or encoder.scale == "quantile":
            return make_pipeline(encoder, self.classifier)
        return (
            make_pipeline(encoder.scaler_, self.classifier) if encoder.scaler_ else self.classifier
        )


@dataclass(frozen=True)
class Trainer:
    """A schema, with the unfitted encoder and classifier of which copies are trained under it."""

    schema: Sequence[Column]
    encoder: ColumnEncoder
    classifier: MarginClassifier

    def train(self, rows: Batches, summary: Summary | None = None) -> Trained:
        """Fit to the rows. Their ``summary`` from ``summarise_folds`` saves a pass over them."""
        encoder, X, y, deviations = self._encode(rows, summary)
        names = tuple(encoder.get_feature_names_out())
        solution = fit_and_solve(classifier := clone(self.classifier), X, y, names)
        return Trained(encoder, classifier, solution, deviations)

    def classes(self, rows: Batches) -> Classes:
        """The two classes that ``train`` would separate."""
        encoder, X, y, _ = self._encode(rows, None)
        estimator = moment_estimator(self.classifier, rows.labels[0].item(), rows.shape[0])
        names = tuple(encoder.get_feature_names_out())
        return estimator.classes(*estimator.summarise(X, y, None), names)

    def summarise_folds(self, rows: Batches, folds: int) -> list[Summary] | None:
        """The moments of each fold, in one pass, if every fold would expand its rows alike."""
        if self.encoder.scale == "quantile" or any(column.gaps for column in self.schema):
            return None
        if folds > 20 or folds * sum(1 + len(column.levels) for column in self.schema) > 10_000:
            return None  # so many would cost more to keep and merge than to compute again
        encoder = prepare(clone(self.encoder), self.schema, np.empty((0, rows.width)))
        summaries = [Summary() for _ in range(folds)]
        for X, positive, fold in rows.folds(folds):
            features = expand(encoder, X)
            for k in np.flatnonzero(np.bincount(fold)):
                chosen = np.flatnonzero(fold == k)
                part = self._summarise(features.take(chosen, 0), rows.y(positive[chosen]))
                summaries[k] = combine(summaries[k], part)
        return summaries

    def _encode(
        self, rows: Batches, summary: Summary | None
    ) -> tuple[ColumnEncoder, Any, Any, Array]:
        """A fitted encoder; X and y for the classifier; and the features' deviations."""
        encoder = prepare(clone(self.encoder), self.schema, self._sample(rows))
        if summary is None:
            parts = (self._summarise(expand(encoder, X), rows.y(mask)) for X, mask in rows.read())
            summary = reduce(combine, parts)
        pooled = reduce(Statistics.merge, summary.values())
        deviations = pooled.covariance.deviations
        n = sum(column.kind == "number" for column in self.schema)
        standardise(encoder, pooled.mean[:n], deviations[:n], rows.shape[0])
        if self.classifier.kernel != "linear":
            X, positive = rows.whole()
            return encoder, encoder.transform(X), rows.y(positive), deviations
        scaled = {label: side.rescaled(*units(encoder)) for label, side in summary.items()}
        return encoder, Summary(scaled), None, deviations

    def _sample(self, rows: Batches) -> Array:
        """Rows spread evenly through both classes, if the encoder learns anything from them."""
        if not self.encoder.impute and self.encoder.scale != "quantile":
            return np.empty((0, rows.width))
        size = max(min(_SAMPLE_ROWS, _SAMPLE_NUMBERS // rows.width), _SMALLEST_SAMPLE)
        return rows.sample(size).whole()[0]

    def _summarise(self, features: Array, y: Any) -> Summary:
        try:
            return summarise(features, y, None)
        except InputError as error:
            numbers = [column.name for column in self.schema if column.kind == "number"]
            if (sizes := np.abs(features[:, : len(numbers)]).max(axis=0)).max(initial=0) < 1e100:
                raise
            raise InputError(
                f"The numbers in {numbers[sizes.argmax()]!r} are so large that their squares "
                "overflow. Rescale them."
            ) from error
