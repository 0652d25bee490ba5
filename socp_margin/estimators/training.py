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
from socp_margin._util.progress import Advance, lines, through
from socp_margin._util.types import Array
from socp_margin.data.batches import Batches
from socp_margin.data.groups import Groups
from socp_margin.data.labels import Side
from socp_margin.data.schema import Column
from socp_margin.errors import InputError
from socp_margin.estimators.defaults import moment_estimator
from socp_margin.estimators.encoder import (
    ColumnEncoder,
    expand,
    feature_columns,
    prepare,
    standardise,
    units,
)
from socp_margin.estimators.margin import MarginClassifier, fit_and_solve
from socp_margin.estimators.max_features import ColumnSearch
from socp_margin.estimators.routes import Fitting
from socp_margin.margin.classes import Classes
from socp_margin.margin.solution import Solution
from socp_margin.moments.statistics import Statistics
from socp_margin.moments.summary import Summary, combine, summarise

# Medians and quantiles come from a sample, which keeps memory constant. It has at most so many rows
# and so many numbers, except that a very wide table still gets the smallest sample.
_SAMPLE_ROWS = 100_000
_SAMPLE_NUMBERS = 2**21
_SMALLEST_SAMPLE = 2000
# Beyond so many folds, or so many features over all folds and subgroups, their moments would cost
# more to keep and merge than to compute again.
_MOST_KEPT_FOLDS = 20
_MOST_KEPT_FEATURES = 10_000
# A column of numbers this large is to blame if the moments overflow.
_HUGE = 1e100


class Trained(NamedTuple):
    """A fitted encoder and classifier, the solution, and the deviation of each expanded feature.

    The encoder is a ``ColumnEncoder``, or None for sparse rows, which are used as they are.
    """

    encoder: Any
    classifier: MarginClassifier
    solution: Solution
    deviations: Array

    @property
    def mean_scores(self) -> tuple[float, float]:
        """The mean score of the positive and of the negative training rows, high for positive."""
        w, b = self.solution.w, self.solution.b
        classes = self.solution.problem.classes
        return dot(w, classes.positive.mean) - b, dot(w, classes.negative.mean) - b

    @property
    def model(self) -> Any:
        """What takes rows in the file's units. Plain numbers need no more than a scaler."""
        encoder = self.encoder
        if encoder is None:
            return self.classifier
        only_numbers = all(column.kind == "number" for column in encoder.columns_)
        if not only_numbers or encoder.impute or encoder.scale == "quantile":
            return make_pipeline(encoder, self.classifier)
        if encoder.scaler_ is None:
            return self.classifier
        return make_pipeline(encoder.scaler_, self.classifier)


@dataclass(frozen=True)
class Trainer:
    """An unfitted encoder and classifier, of which copies are trained.

    ``relative_gamma`` sets the kernel's gamma, as a multiple of 1/Σvariances of the features.
    """

    encoder: ColumnEncoder
    classifier: MarginClassifier
    relative_gamma: float | None = None

    def train(
        self, rows: Batches, summary: Summary | None = None, advance: Advance | None = None
    ) -> Trained:
        """Fit to the rows. Their ``summary`` from ``summarise_folds`` saves a pass over them.

        ``advance`` is told how far any search for the best columns has come.
        """
        progress = lines if advance is None else through(advance)
        classifier = clone(self.classifier)
        if rows.schema is None:
            X, positive = rows.whole()
            search = ColumnSearch(progress=progress)
            solution = fit_and_solve(
                classifier, X, rows.y(positive), search, subgroups=rows.subgroups
            )
            _, variances = mean_variance_axis(X.astype(float, copy=False), axis=0)
            return Trained(None, classifier, solution, np.sqrt(variances))
        encoder, X, y, deviations = self._encode(rows, summary)
        if self.relative_gamma is not None:
            _, unit = units(encoder)
            variance = float(np.square(deviations / unit).sum())
            classifier.gamma = self.relative_gamma / (variance or 1.0)
        names = tuple(encoder.get_feature_names_out())
        search = ColumnSearch(feature_columns(encoder), progress)
        solution = fit_and_solve(classifier, X, y, search, names, rows.subgroups)
        return Trained(encoder, classifier, solution, deviations)

    def classes(self, rows: Batches) -> Classes:
        """The two classes that ``train`` would separate."""
        positive_label = rows.labels.tolist()[Side.POSITIVE]
        estimator = moment_estimator(self.classifier, positive_label, rows.shape[0])
        if rows.schema is None:
            X, positive = rows.whole()
            summary, _ = estimator.summarise(X, rows.y(positive), None)
            first_choice = Fitting(self.classifier, estimator, names=None).estimators(summary)[0]
            return first_choice.classes(summary, None, None)
        encoder, X, y, _ = self._encode(rows, None)
        names = tuple(encoder.get_feature_names_out())
        return estimator.classes(*estimator.summarise(X, y, None, rows.subgroups), names)

    def summarise_folds(self, rows: Batches, folds: int) -> list[Summary] | None:
        """The moments of each fold, in one pass, if every fold would expand its rows alike."""
        schema = rows.schema
        # Quantiles and medians are learnt from the training rows, so they differ between folds.
        if schema is None or self.encoder.scale == "quantile":
            return None
        if any(column.gaps for column in schema):
            return None
        copies = folds * (len(rows.subgroups.names) if rows.subgroups else 1)
        width = sum(1 + len(column.levels) for column in schema)
        if folds > _MOST_KEPT_FOLDS or copies * width > _MOST_KEPT_FEATURES:
            return None

        encoder = prepare(clone(self.encoder), schema, np.empty((0, rows.width)))
        summaries = [Summary() for _ in range(folds)]
        next_subgroups = rows.batch_subgroups()
        for X, positive, fold in rows.folds(folds):
            features = expand(encoder, X)
            subgroups = next_subgroups(len(positive))
            for k in np.flatnonzero(np.bincount(fold)):
                chosen = np.flatnonzero(fold == k)
                own = Groups(subgroups.codes[chosen], subgroups.names) if subgroups else None
                part = _summarise(schema, features.take(chosen, 0), rows.y(positive[chosen]), own)
                summaries[k] = combine(summaries[k], part)
        return summaries

    def _encode(
        self, rows: Batches, summary: Summary | None
    ) -> tuple[ColumnEncoder, Any, Any, Array]:
        """A fitted encoder; X and y for the classifier; and the features' deviations.

        A linear classifier needs only the moments. X is then their ``Summary``, and y is None.
        """
        schema = rows.schema or ()
        encoder = prepare(clone(self.encoder), schema, self._sample(rows))
        if summary is None:
            next_subgroups = rows.batch_subgroups()
            parts = (
                _summarise(schema, expand(encoder, X), rows.y(mask), next_subgroups(len(mask)))
                for X, mask in rows.read()
            )
            summary = reduce(combine, parts)
        pooled = reduce(Statistics.merge, summary.values())
        deviations = pooled.covariance.deviations
        numbers = sum(column.kind == "number" for column in schema)
        standardise(encoder, pooled.mean[:numbers], deviations[:numbers], rows.shape[0])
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
        X, _ = replace(rows, subgroups=None).sample(size).whole()
        return np.asarray(X)


def _summarise(
    schema: Sequence[Column], features: Array, y: Any, subgroups: Groups | None
) -> Summary:
    try:
        return summarise(features, y, None, None, subgroups)
    except InputError as error:
        numbers = [column.name for column in schema if column.kind == "number"]
        sizes = np.abs(features[:, : len(numbers)]).max(axis=0)
        if sizes.max(initial=0) < _HUGE:
            raise
        raise InputError(
            f"The numbers in {numbers[sizes.argmax()]!r} are so large that their squares "
            "overflow. Rescale them."
        ) from error
