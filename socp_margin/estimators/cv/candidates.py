"""The candidates that MarginClassifierCV tries, and their scores on held-out folds."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from socp_margin._util.progress import Advance, silent
from socp_margin._util.types import Array, Indices, Mask, Matrix
from socp_margin.data.schema import Column
from socp_margin.errors import InfeasibleError, SolverError
from socp_margin.estimators.columns import feature_columns_of
from socp_margin.estimators.cv.limits import Limits
from socp_margin.estimators.defaults import choose_rates, moment_estimator, sparse_shrinkage
from socp_margin.estimators.encoder import ColumnEncoder, fit_coded
from socp_margin.estimators.margin import MarginClassifier, fit_and_solve
from socp_margin.estimators.max_features import ColumnSearch
from socp_margin.kernels.functions import linear_scores
from socp_margin.margin.problem import problem_for
from socp_margin.moments.summary import summarise
from socp_margin.solving import solve

SCALES = ("standard", "quantile", "none")
# For each kernel: gamma as a multiple of 1/Σvariances, and the shrinkage.
GRID: dict[str, list[tuple[float | None, float]]] = {
    "linear": [(None, 0.02), (None, 0.4)],
    "rbf": [(0.15, 0.05), (0.4, 0.1), (0.4, 0.5), (1.5, 0.5)],
    "poly": [(1.0, 0.1), (1.0, 0.5)],
}
# These flexible candidates are tried only beyond MANY_ROWS. With fewer, they win only by luck.
MANY_ROWS = 2000
_GRID_FOR_MANY_ROWS = {"rbf": [(1.5, 0.05), (5.0, 0.2)]}
# Sparse rows try the default shrinkage, a weaker and a stronger one: its odds times each of these.
_SPARSE_ODDS_FACTORS = (1.0, 0.2, 3.0)
# A fold needs good columns and no proof that they are the best, which is what takes the nodes.
_NODES_IN_A_FOLD = 300


class Candidate(NamedTuple):
    """The settings of one margin classifier. Its rates are left open."""

    scale: str
    kernel: str
    relative_gamma: float | None
    shrinkage: float

    def classifier(self, landmarks: int, pos_label: Any, limits: Limits) -> MarginClassifier:
        """The unfitted classifier, whose gamma is still to be set from the rows."""
        model = MarginClassifier(kernel=self.kernel, shrinkage=self.shrinkage, pos_label=pos_label)
        if self.kernel == "linear":
            model.set_params(**limits._asdict())
            return model
        model.set_params(n_landmarks=landmarks, coef0=float(self.kernel == "poly"))
        return model


class Split(NamedTuple):
    """The rows to train on, and those to score."""

    train: Indices
    test: Indices


def candidates(
    kernels: Sequence[str], scales: Sequence[str], validator: "CrossValidator", rows: int
) -> list[Candidate]:
    """What is worth trying, the simplest first. Sparse rows have no schema and no scaling."""
    if validator.schema is None:
        return _sparse_candidates(validator, rows)
    scales = [scale for scale in SCALES if scale in scales]
    if not any(column.kind == "number" for column in validator.schema):
        # Without numbers, every scaling gives the same model.
        scales = scales[:1]
    found = []
    for kernel, grid in GRID.items():
        if kernel not in kernels:
            continue
        settings = list(grid)
        if rows > MANY_ROWS:
            settings += _GRID_FOR_MANY_ROWS.get(kernel, [])
        for scale in scales:
            found += [Candidate(scale, kernel, gamma, shrinkage) for gamma, shrinkage in settings]
    return found


def _sparse_candidates(validator: "CrossValidator", rows: int) -> list[Candidate]:
    default = sparse_shrinkage(summarise(validator.X, validator.positive, None), rows)
    found = []
    for factor in _SPARSE_ODDS_FACTORS:
        shrinkage = factor * default / (1 - default + factor * default)
        # Two digits read well in best_params_, and merge amounts that hardly differ.
        rounded = float(f"{shrinkage:.2g}")
        found.append(Candidate("none", "linear", relative_gamma=None, shrinkage=rounded))
    return list(dict.fromkeys(found))


@dataclass(frozen=True, eq=False)
class CrossValidator:
    """Rows, coded under a schema or else sparse, on which candidates are cross-validated."""

    X: Matrix
    positive: Mask
    schema: Sequence[Column] | None
    limits: Limits
    n_jobs: int | None

    def scores(
        self, tried: Sequence[Candidate], splits: Sequence[Split], landmarks: int, advance: Advance
    ) -> Array:
        """Each candidate's scores on the splits' test rows in turn, with NaN where it fails.

        All are on one scale: a model's training classes have their means at ±0.5.
        """
        jobs = (delayed(self._on_split)(tried, split, landmarks) for split in splits)
        found = []
        for scores in Parallel(self.n_jobs, return_as="generator")(jobs):
            found.append(scores)
            advance(len(found) / len(splits))
        return np.hstack(found)

    def _on_split(self, tried: Sequence[Candidate], split: Split, landmarks: int) -> Array:
        scores = np.full((len(tried), len(split.test)), np.nan)
        y = self.positive[split.train]
        fit = _fit_each if self.schema is None or self.limits.given else _fit_together
        for scale in dict.fromkeys(candidate.scale for candidate in tried):
            train, test = self.X[split.train], self.X[split.test]
            if self.schema is not None:
                encoder = fit_coded(ColumnEncoder(scale), self.schema, train)
                train, test = encoder.transform(train), encoder.transform(test)
            # Candidates that differ only in shrinkage share their features and moments.
            chosen = [candidate for candidate in tried if candidate.scale == scale]
            for _, alike in groupby(chosen, lambda each: (each.kernel, each.relative_gamma)):
                for candidate, values in fit(list(alike), landmarks, self.limits, train, y, test):
                    scores[tried.index(candidate)] = values
        return scores


def _fit_together(
    alike: list[Candidate], landmarks: int, limits: Limits, train: Matrix, y: Mask, test: Matrix
) -> Iterator[tuple[Candidate, Array]]:
    """The test scores of each candidate that can be fitted. They differ only in shrinkage."""
    model = alike[0].classifier(landmarks, pos_label=True, limits=limits)
    if (gamma := alike[0].relative_gamma) is not None:
        model.gamma = gamma / (float(train.var(axis=0).sum()) or 1.0)
    estimator = moment_estimator(model, True, len(y))
    summary, kept = estimator.summarise(train, y, None)
    features = kept.features.transform(test) if kept else test
    for candidate in alike:
        classes = replace(estimator, shrinkage=candidate.shrinkage).classes(summary, None, None)
        try:
            rates = choose_rates(classes, model.bound, None, None)
            w = solve(problem_for(classes, *rates, model.bound), model.backend).w
        except (InfeasibleError, SolverError):
            continue
        positive, negative = classes.scores(w)
        yield candidate, rescaled(linear_scores(features, w), positive.mean, negative.mean)


def _fit_each(
    alike: list[Candidate], landmarks: int, limits: Limits, train: Matrix, y: Mask, test: Matrix
) -> Iterator[tuple[Candidate, Array]]:
    """The same for sparse rows or limited weights, whose routes only the classifier knows."""
    search = ColumnSearch(feature_columns_of(train), silent, _NODES_IN_A_FOLD)
    for candidate in alike:
        model = candidate.classifier(landmarks, pos_label=True, limits=limits)
        try:
            # Only the final model's warnings concern the user.
            with warnings.catch_warnings(action="ignore"):
                fit_and_solve(model, train, y, search)
        except (InfeasibleError, SolverError):
            continue
        training_scores = model.decision_function(train)
        means = training_scores[y].mean(), training_scores[~y].mean()
        yield candidate, rescaled(model.decision_function(test), *means)


def rescaled(scores: Array, positive_mean: float, negative_mean: float) -> Array:
    """The scores on the scale that puts the classes' means at ±0.5."""
    return (scores - (positive_mean + negative_mean) / 2) / (positive_mean - negative_mean)
