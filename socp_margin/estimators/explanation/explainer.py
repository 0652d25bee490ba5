"""The reasons for each row's score, through any wrappers around the classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from socp_margin._util.linalg import dense
from socp_margin._util.types import Array, Data, Indices, Matrix
from socp_margin._util.wrappers import (
    first_step,
    innermost,
    is_pipeline,
    is_thresholded,
    layers,
    score_sign,
)
from socp_margin.data import inputs
from socp_margin.data.partitions import is_dask
from socp_margin.errors import InputError
from socp_margin.estimators.centre import average_row, average_training_row
from socp_margin.estimators.explanation.origins import trace
from socp_margin.estimators.familiar import check_remembered
from socp_margin.estimators.fitted import centre_of, is_fitted
from socp_margin.estimators.inputs import as_input_errors
from socp_margin.estimators.margin import MarginClassifier, kernel_of, obstacle_of
from socp_margin.kernels.functions import Kernel, row_blocks
from socp_margin.kernels.gradients import KernelScore, LinearScore
from socp_margin.margin.solution import Solution

# Sparse rows are made dense only if they then hold at most this many numbers (256 MB).
_DENSE_NUMBERS = 2**25
# A kernel prepares its landmarks for each block, so a block has at least so many rows.
_FEWEST_ROWS = 64


@dataclass(frozen=True, eq=False)
class Explanation:
    """The score of each row, split among the columns.

    ``explain`` returns it. The sum ``base + values.sum(axis=1)`` is ``decision_function(X)``.

    Attributes
    ----------
    columns : list of str
        The name of each of the table's columns.
    values : ndarray or sparse matrix of shape (n_rows, n_columns)
        Each column's part of each row's score. A part above zero speaks for ``classes_[1]``, or for
        the positive class of a ``Solution``. Wide sparse rows give a sparse matrix.
    base : float
        The score of the average training row. For wide sparse rows, and for a model that does not
        remember that row, it is the score of a row whose features are all zero.
    """

    columns: list[str]
    values: Matrix
    base: float


def explain(model: Any, X: Data) -> Explanation:
    """Split each row's score among the columns of its table.

    A column's part says how far it moves the score from that of the average training row. For a
    linear model that is weight × difference, and for a kernel the integral of the gradient along
    the line between the two rows. A category is one column, and so is a number with its gaps.

    Parameters
    ----------
    model : fitted classifier or Solution
        A margin classifier with the linear, rbf or poly kernel, another linear classifier of two
        classes, or a ``Solution``. It may be tuned, certified, frozen or loaded, and behind
        transformers that keep the columns apart.
    X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
        Rows in memory, as ``model.decision_function`` takes them.

    Returns
    -------
    Explanation
        ``columns``, ``values`` and ``base``, where ``base + values.sum(axis=1)`` is the score.

    Raises
    ------
    InputError
        If the model is of another kind, a transformer mixes the columns, or the rows cannot be
        scored.
    sklearn.exceptions.NotFittedError
        If the model is not fitted.

    Examples
    --------
    The classes differ only in the first column, where the average is 5 and the weight is 0.5.

    >>> import socp_margin as sm
    >>> X, y = [[0, 1], [2, 1], [8, 1], [10, 1]], [0, 0, 1, 1]
    >>> model = sm.MarginClassifier(0.2, 0.2).fit(X, y)
    >>> explanation = sm.explain(model, [[9, 1]])
    >>> explanation.columns
    ['column 1', 'column 2']
    >>> explanation.values.round(2).tolist()
    [[2.0, 0.0]]
    """
    explainer = Explainer(model)
    return Explanation(explainer.columns, explainer.values(X), explainer.base)


class Explainer:
    """A fitted model, ready to explain rows a batch at a time, with ``columns`` and ``base``."""

    def __init__(self, model: Any) -> None:
        self._classifier = innermost(model)
        if obstacle := obstacle_of(self._classifier):
            raise InputError(f"There is no classifier to explain yet. {obstacle}")
        if not is_fitted(model):
            raise NotFittedError(f"This {type(model).__name__} is not fitted. Call fit first.")
        self._score, intercept = _score_of(self._classifier)

        # The model's score is sign·(the classifier's) + shift.
        self._sign, shift = 1, 0.0
        self._steps: list[Any] = []
        for layer in layers(model):
            if is_pipeline(layer):
                self._steps += [step for _, step in layer.steps[:-1] if hasattr(step, "transform")]
            elif is_thresholded(layer):
                shift -= self._sign * layer.threshold_
                self._sign *= score_sign(layer.estimator_)
        self.base = float(self._sign * (self._score.at_origin + intercept) + shift)

        features = len(self._score.origin)
        first = first_step(model)
        self._takes_text = hasattr(first, "vocabulary_")
        if self._takes_text:
            # Texts have no columns but their words.
            self.columns, traced = list(first.get_feature_names_out()), self._steps[1:]
        else:
            self.columns, traced = _column_names(first, features), self._steps
        owners = trace(traced, np.arange(len(self.columns)))
        self._sums = sparse.csr_array(
            (np.full(features, float(self._sign)), (np.arange(features), owners)),
            shape=(features, len(self.columns)),
        )

    def values(self, X: Data) -> Matrix:
        """Each column's part of each row's score, for rows that ``decision_function`` takes."""
        if is_dask(X):
            raise InputError("Explaining needs rows in memory. Give one partition at a time.")
        rows = self._features(X)
        count, width = rows.shape
        came_sparse = sparse.issparse(X) or self._takes_text
        with np.errstate(over="ignore", invalid="ignore"):
            if sparse.issparse(rows) and not self._score.origin.any():
                values = self._score.parts(rows) @ self._sums
            else:
                if came_sparse:
                    _require_few(count, len(self.columns))
                blocks = (dense(rows[b]) for b in row_blocks(count, width, _FEWEST_ROWS))
                values = np.vstack([self._score.parts(block) @ self._sums for block in blocks])
        inputs.require_finite(values, "The explanation")
        return values if came_sparse else dense(values)

    def _features(self, X: Data) -> Matrix:
        """The rows as they reach the classifier, checked as it would check them."""
        classifier = self._classifier
        if isinstance(classifier, Solution):
            return classifier.problem.classes.rows(X)
        with as_input_errors():
            for step in self._steps:
                X = step.transform(X)
            check_remembered(classifier, X)
            rows = validate_data(
                classifier, X, reset=False, accept_sparse="csr", ensure_all_finite=False
            )
        inputs.require_finite(rows, "X", inputs.column_names(X))
        return inputs.as_rows(rows)


def strongest(values: Matrix, count: int) -> tuple[Indices, Array]:
    """The columns of each row's largest parts in size, largest first, and those parts.

    A part of zero is no reason, and its column means nothing.
    """
    count = min(count, values.shape[1])
    if not sparse.issparse(values):
        columns = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
        return columns, np.take_along_axis(values, columns, axis=1)
    rows = np.repeat(np.arange(values.shape[0]), np.diff(values.indptr))
    order = np.lexsort((values.indices, -np.abs(values.data), rows))
    ranks = np.arange(len(rows)) - values.indptr[rows]
    kept = ranks < count
    columns = np.zeros((values.shape[0], count), dtype=np.intp)
    parts = np.zeros(columns.shape)
    columns[rows[kept], ranks[kept]] = values.indices[order[kept]]
    parts[rows[kept], ranks[kept]] = values.data[order[kept]]
    return columns, parts


def _score_of(classifier: Any) -> tuple[LinearScore | KernelScore, float]:
    """The classifier's score over its own features, and the constant that is added to it."""
    if isinstance(classifier, Solution):
        return _score_of_solution(classifier), -classifier.b
    centre = centre_of(classifier)
    if isinstance(classifier, MarginClassifier) and not hasattr(classifier, "coef_"):
        landmarks = classifier.support_vectors_
        # Older files lack the average row, but their landmarks are training rows.
        centre = average_row(landmarks) if centre is None else centre
        score = _kernel_score(kernel_of(classifier), landmarks, classifier.dual_coef_[0], centre)
        return score, classifier.intercept_[0]
    is_linear = all(hasattr(classifier, a) for a in ("coef_", "intercept_", "decision_function"))
    if not is_linear or np.size(classifier.intercept_) != 1:
        raise InputError(
            f"Cannot explain a {type(classifier).__name__}. Give a margin classifier, or another "
            "linear classifier of two classes."
        )
    w = np.ravel(dense(classifier.coef_)).astype(float)
    return LinearScore(w, _origin(centre, len(w))), np.ravel(classifier.intercept_)[0]


def _score_of_solution(solution: Solution) -> LinearScore | KernelScore:
    w, classes = solution.w, solution.problem.classes
    features, centre = classes.features, average_training_row(classes)
    if features and features.kernel.kind != "linear":
        return _kernel_score(features.kernel, features.landmarks, features.coefficients(w), centre)
    w = features.weights(w) if features else w
    return LinearScore(w, _origin(centre, len(w)))


def _kernel_score(
    kernel: Kernel, landmarks: Matrix, coefficients: Array, centre: Array | None
) -> KernelScore:
    if kernel.kind == "precomputed":
        raise InputError(
            "Cannot explain a precomputed kernel, as the model never sees the table's columns. "
            "Fit it to the table, with kernel='rbf' or 'poly'."
        )
    if callable(kernel.kind):
        raise InputError(
            "Cannot explain a kernel that is a function, as its gradient is not known. Fit with "
            "kernel='rbf' or 'poly'."
        )
    return KernelScore(kernel, landmarks, coefficients, _origin(centre, landmarks.shape[1]))


def _origin(centre: Array | None, features: int) -> Array:
    return np.zeros(features) if centre is None else centre


def _column_names(first: Any, features: int) -> list[str]:
    """The names of the columns that a model's first step takes."""
    if isinstance(first, Solution):
        names = first.problem.classes.columns
    else:
        names = getattr(first, "feature_names_in_", None)
    if names is None:
        return [f"column {j + 1}" for j in range(getattr(first, "n_features_in_", features))]
    return list(names)


def _require_few(rows: int, columns: int) -> None:
    if rows * columns > _DENSE_NUMBERS:
        raise InputError(
            f"The parts of these {rows:,} sparse rows are dense, as even a zero differs from the "
            f"average row. Explain at most {max(_DENSE_NUMBERS // columns, 1):,} at a time."
        )
