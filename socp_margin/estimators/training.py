"""Train an encoder and a margin classifier on coded rows, in constant memory if it is linear."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils.sparsefuncs import mean_variance_axis

from socp_margin._util.linalg import dot
from socp_margin._util.types import Array
from socp_margin.data.batches import Batches
from socp_margin.data.groups import Groups
from socp_margin.data.schema import Column
from socp_margin.errors import InputError
from socp_margin.estimators.defaults import moment_estimator
from socp_margin.estimators.encoder import ColumnEncoder, expand, prepare, standardise, units
from socp_margin.estimators.margin import MarginClassifier, fit_and_solve
from socp_margin.estimators.routes import Fitting
from socp_margin.margin.classes import Classes
from socp_margin.margin.problem import classes_of
from socp_margin.margin.solution import Solution
from socp_margin.moments.statistics import Statistics
from socp_margin.moments.summary import Summary, combine, summarise

# Medians and quantiles come from a sample of at most so many rows, or numbers if that is fewer.
_SAMPLE_ROWS, _SAMPLE_NUMBERS, _SMALLEST_SAMPLE = 100_000, 2**21, 2000


class Trained(NamedTuple):
    """A fitted encoder and classifier, the solution, and the deviation of each expanded feature."""

    encoder: Any  # a ColumnEncoder, or None for sparse rows
    classifier: MarginClassifier
    solution: Solution
    deviations: Array

    @property
    def mean_scores(self) -> tuple[float, float]:
        """The mean score of the positive and of the negative training rows, high for positive."""
        w, b = self.solution.w, self.solution.b
        classes = classes_of(self.solution.problem)
        return dot(w, classes.positive.mean) - b, dot(w, classes.negative.mean) - b

    @property
    def model(self) -> Any:
        """What takes rows in the file's units. Plain numbers need no more than a scaler."""
        if (encoder := self.encoder) is None:
            return self.classifier
        plain = all(column.kind == "number" for column in encoder.columns_)
        if not plain or encoder.impute or encoder.scale == "quantile":
            return make_pipeline(encoder, self.classifier)
        return (
            make_pipeline(encoder.scaler_, self.classifier) if encoder.scaler_ else self.classifier
        )


@dataclass(frozen=True)
class Trainer:
    """An unfitted encoder and classifier, of which copies are trained.

    ``relative_gamma`` sets the kernel's gamma, as a multiple of 1/Σvariances of the features.
    """

    encoder: ColumnEncoder
    classifier: MarginClassifier
    relative_gamma: float | None = None

    def train(self, rows: Batches, summary: Summary | None = None) -> Trained:
        """Fit to the rows. Their ``summary`` from ``summarise_folds`` saves a pass over them."""
        classifier = clone(self.classifier)
        if rows.schema is None:  # sparse rows stay as they are
            X, positive = rows.whole()
            solution = fit_and_solve(classifier, X, rows.y(positive), None, rows.subgroups)
            return Trained(
                None,
                classifier,
                solution,
                np.sqrt(mean_variance_axis(X.astype(float, copy=False), 0)[1]),
            )
        encoder, X, y, deviations = self._encode(rows, summary)
        if self.relative_gamma is not None:
            variance = float(np.square(deviations / units(encoder)[1]).sum())
            classifier.gamma = self.relative_gamma / (variance or 1.0)
        names = tuple(encoder.get_feature_names_out())
        solution = fit_and_solve(classifier, X, y, names, rows.subgroups)
        return Trained(encoder, classifier, solution, deviations)

    def classes(self, rows: Batches) -> Classes:
        """The two classes that ``train`` would separate."""
        estimator = moment_estimator(self.classifier, rows.labels.tolist()[0], rows.shape[0])
        if rows.schema is None:
            X, positive = rows.whole()
            summary = estimator.summarise(X, rows.y(positive), None)[0]
            return (
                Fitting(self.classifier, estimator, None)
                .estimators(summary)[0]
                .classes(summary, None, None)
            )
        encoder, X, y, _ = self._encode(rows, None)
        names = tuple(encoder.get_feature_names_out())
        return estimator.classes(*estimator.summarise(X, y, None, rows.subgroups), names)

    def summarise_folds(self, rows: Batches, folds: int) -> list[Summary] | None:
        """The moments of each fold, in one pass, if every fold would expand its rows alike."""
        schema = rows.schema
        if (
            schema is None
            or self.encoder.scale == "quantile"
            or any(column.gaps for column in schema)
        ):
            return None
        copies = folds * (len(rows.subgroups.names) if rows.subgroups else 1)
        if folds > 20 or copies * sum(1 + len(column.levels) for column in schema) > 10_000:
            return None  # so many would cost more to keep and merge than to compute again
        encoder = prepare(clone(self.encoder), schema, np.empty((0, rows.width)))
        summaries, following = [Summary() for _ in range(folds)], rows.batch_subgroups()
        for X, positive, fold in rows.folds(folds):
            features, parts = expand(encoder, X), following(len(positive))
            for k in np.flatnonzero(np.bincount(fold)):
                chosen = np.flatnonzero(fold == k)
                own = parts and Groups(parts.codes[chosen], parts.names)
                part = _summarise(schema, features.take(chosen, 0), rows.y(positive[chosen]), own)
                summaries[k] = combine(summaries[k], part)
        return summaries

    def _encode(
        self, rows: Batches, summary: Summary | None
    ) -> tuple[ColumnEncoder, Any, Any, Array]:
        """A fitted encoder; X and y for the classifier; and the features' deviations."""
        schema = rows.schema or ()
        encoder = prepare(clone(self.encoder), schema, self._sample(rows))
        if summary is None:
            following = rows.batch_subgroups()
            parts = (
                _summarise(schema, expand(encoder, X), rows.y(mask), following(len(mask)))
                for X, mask in rows.read()
            )
            summary = reduce(combine, parts)
        pooled = reduce(Statistics.merge, summary.values())
        deviations = pooled.covariance.deviations
        n = sum(column.kind == "number" for column in schema)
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
        return np.asarray(replace(rows, subgroups=None).sample(size).whole()[0])


def _summarise(
    schema: Sequence[Column], features: Array, y: Any, subgroups: Groups | None
) -> Summary:
    try:
        return summarise(features, y, None, None, subgroups)
    except InputError as error:
        numbers = [column.name for column in schema if column.kind == "number"]
        if (sizes := np.abs(features[:, : len(numbers)]).max(axis=0)).max(initial=0) < 1e100:
            raise
        raise InputError(
            f"The numbers in {numbers[sizes.argmax()]!r} are so large that their squares "
            "overflow. Rescale them."
        ) from error
