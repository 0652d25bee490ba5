"""The candidates that MarginClassifierCV tries, and their scores on held-out folds."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from socp_margin._util.progress import Advance
from socp_margin._util.types import Array, Indices, Mask, Matrix
from socp_margin.data.schema import Column
from socp_margin.errors import InfeasibleError, SolverError
from socp_margin.estimators.defaults import choose_rates, moment_estimator, sparse_shrinkage
from socp_margin.estimators.encoder import ColumnEncoder, fit_coded
from socp_margin.estimators.margin import MarginClassifier
from socp_margin.kernels.functions import linear_scores
from socp_margin.margin.problem import problem_for
from socp_margin.moments.summary import summarise
from socp_margin.solving import solve

# For each kernel: gamma as a multiple of 1/Σvariances, and the shrinkage.
GRID: dict[str, list[tuple[float | None, float]]] = {
    "linear": [(None, 0.02), (None, 0.4)],
    "rbf": [(0.15, 0.05), (0.4, 0.1), (0.4, 0.5), (1.5, 0.5)],
    "poly": [(1.0, 0.1), (1.0, 0.5)],
}
_FOR_MANY_ROWS = {"rbf": [(1.5, 0.05), (5.0, 0.2)]}  # with few, these win only by luck
_FOR_SPARSE_ROWS = (1.0, 0.2, 3.0)  # times the odds of the default shrinkage
MANY_ROWS = 2000


class Candidate(NamedTuple):
    """The settings of one margin classifier. Its rates are left open."""

    scale: str
    kernel: str
    relative_gamma: float | None
    shrinkage: float

    def classifier(self, landmarks: int, pos_label: Any) -> MarginClassifier:
        """The unfitted classifier, whose gamma is still to be set from the rows."""
        model = MarginClassifier(kernel=self.kernel, shrinkage=self.shrinkage, pos_label=pos_label)
        if self.kernel == "linear":
            return model
        model.set_params(n_landmarks=landmarks, coef0=float(self.kernel == "poly"))
        return model


class Split(NamedTuple):
    """The rows to train on, and those to score."""

    train: Indices
    test: Indices


def candidates(kernels: Sequence[str], search: "Search", rows: int) -> list[Candidate]:
    """What is worth trying, the simplest first. Sparse rows have no schema and no scaling."""
    if (schema := search.schema) is None:
        usual = sparse_shrinkage(summarise(search.X, search.positive, None), rows)
        amounts = (k * usual / (1 - usual + k * usual) for k in _FOR_SPARSE_ROWS)
        return [
            Candidate("none", "linear", None, a)
            for a in dict.fromkeys(float(f"{a:.2g}") for a in amounts)
        ]
    numbers = any(column.kind == "number" for column in schema)
    return [
        Candidate(scale, kernel, *settings)
        for kernel in GRID
        if kernel in kernels
        for scale in ("standard", "quantile")[: 1 + numbers]
        for settings in GRID[kernel] + _FOR_MANY_ROWS.get(kernel, []) * (rows > MANY_ROWS)
    ]


@dataclass(frozen=True, eq=False)
class Search:
    """Rows, coded under a schema or else sparse, on which candidates are cross-validated."""

    X: Matrix
    positive: Mask
    schema: Sequence[Column] | None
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
        scores, y = np.full((len(tried), len(split.test)), np.nan), self.positive[split.train]
        for scale in dict.fromkeys(candidate.scale for candidate in tried):
            train, test = self.X[split.train], self.X[split.test]
            if self.schema is not None:
                encoder = fit_coded(ColumnEncoder(scale), self.schema, train)
                train, test = encoder.transform(train), encoder.transform(test)
            # Candidates that differ only in shrinkage share their features and moments.
            chosen = [candidate for candidate in tried if candidate.scale == scale]
            for _, alike in groupby(chosen, lambda each: (each.kernel, each.relative_gamma)):
                for candidate, values in self._fit(list(alike), landmarks, train, y, test):
                    scores[tried.index(candidate)] = values
        return scores

    def _fit(
        self, alike: list[Candidate], landmarks: int, train: Matrix, y: Mask, test: Matrix
    ) -> Iterator[tuple[Candidate, Array]]:
        model = alike[0].classifier(landmarks, True)
        if self.schema is None:
            for candidate in alike:
                if fitted := _fitted(
                    clone(model).set_params(shrinkage=candidate.shrinkage), train, y
                ):
                    own = fitted.decision_function(train)
                    yield (
                        candidate,
                        _on_scale(fitted.decision_function(test), own[y].mean(), own[~y].mean()),
                    )
            return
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
            high, low = classes.scores(w)
            yield candidate, _on_scale(linear_scores(features, w), high.mean, low.mean)


def _fitted(model: MarginClassifier, X: Matrix, y: Mask) -> MarginClassifier | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # only the final model's are the user's
            return model.fit(X, y)
    except (InfeasibleError, SolverError):
        return None


def _on_scale(scores: Array, high: float, low: float) -> Array:
    return (scores - (high + low) / 2) / (high - low)
