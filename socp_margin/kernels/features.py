"""Explicit features for a kernel: K ≈ ΦΦᵀ, after which the problem is a linear one in Φ's rows."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from socp_margin._util.linalg import dense, gram
from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array, Indices, Matrix
from socp_margin.data.groups import Groups
from socp_margin.errors import InputError
from socp_margin.kernels.functions import Kernel, linear_scores
from socp_margin.moments.factoring import pivoted_cholesky, precision_of, rank_cut, symmetrised
from socp_margin.moments.statistics import MATRICES_IN_A_SOLVE
from socp_margin.moments.summary import Summary, summarise
from socp_margin.notes import Message, Phrase, Setting


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The map φ(x) = L⁻¹k(landmarks, x), where LLᵀ is the landmarks' own kernel matrix.

    ``indices`` places the landmarks among the training rows, whose shape was ``shape``.
    """

    kernel: Kernel
    landmarks: Matrix
    indices: Indices
    lower: Array
    shape: tuple[int, int]

    def transform(self, X: Matrix) -> Array:
        """φ of each row."""
        values = self.kernel.between(X, self.landmarks, self.indices)
        return np.asarray(blas.dtrsm(1.0, self.lower, values.T, lower=1).T)

    def coefficients(self, w: Array) -> Array:
        """s with w = Σᵢ sᵢ·φ(landmarkᵢ)."""
        return np.asarray(blas.dtrsv(self.lower, w, lower=1, trans=1))

    def weights(self, w: Array) -> Array:
        """For the linear kernel, w in the rows' own coordinates."""
        return np.asarray(self.landmarks.T @ self.coefficients(w))

    def scores(self, X: Matrix, w: Array) -> Array:
        """wᵀφ(x) for each row."""
        if self.kernel.kind == "linear":
            return linear_scores(X, self.weights(w))
        return self.kernel.expand(X, self.landmarks, self.indices, self.coefficients(w))


def lift(
    kernel: Kernel,
    X: Matrix,
    labels: NDArray[Any],
    weights: Array | None,
    n_landmarks: int | None,
    subgroups: Groups | None = None,
) -> tuple[FeatureMap, Summary]:
    """The feature map, exact unless ``n_landmarks`` limits it, and the moments under it."""
    precomputed = kernel.kind == "precomputed"
    if precomputed and X.shape[0] != X.shape[1]:
        raise InputError(
            f"A precomputed kernel must be a square matrix, but X has shape {X.shape}."
        )
    usable = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
    chosen = usable
    if n_landmarks is not None and n_landmarks < len(usable):
        chosen = usable[_sample(labels[usable], n_landmarks)]
    exact = len(chosen) == len(usable)
    _require_memory(kernel, len(chosen), X.shape[1], exact=exact)

    if precomputed:
        # These landmarks are known by their indices alone, so they need no columns.
        candidates = X[chosen][:, :0]
        matrix = dense(X[np.ix_(chosen, chosen)])
    else:
        candidates = X[chosen].astype(float)
        matrix = kernel.between(candidates, candidates, chosen)
    factor, pivots = _factor(matrix, semidefinite=kernel.kind in ("rbf", "linear"))
    lower = np.asfortranarray(factor[pivots])
    landmarks = candidates[pivots]
    if isinstance(landmarks, np.ndarray):
        # BLAS rounds differently for each layout. This is the one that a loaded model will have.
        landmarks = np.ascontiguousarray(landmarks)
    features = FeatureMap(kernel, landmarks, chosen[pivots], lower, X.shape)

    rows = factor if exact else cast(Matrix, _Mapped(features, X, usable))
    if weights is not None:
        weights = weights[usable]
    if subgroups:
        subgroups = Groups(subgroups.codes[usable], subgroups.names)
    return features, summarise(rows, labels[usable], weights, subgroups=subgroups)


def _require_memory(kernel: Kernel, rows: int, columns: int, *, exact: bool) -> None:
    """Refuse a kernel matrix on so many rows if it would not fit in memory."""
    remedy: str | Phrase = Message(
        "Set {landmarks} to about 1,000 to approximate it.", landmarks=Setting("n_landmarks")
    )
    if kernel.kind == "linear":
        work = f"A linear fit to {rows:,} rows of {columns:,} features"
        remedy = "Select or project the features first."
    elif exact:
        work = f"An exact kernel on {rows:,} rows"
    else:
        work = f"A kernel with {rows:,} landmarks"
    require_memory(MATRICES_IN_A_SOLVE * rows**2, work, remedy)


@dataclass(frozen=True, eq=False)
class _Mapped:
    """The matrix φ(X[rows]), of which only the rows that are asked for are computed."""

    features: FeatureMap
    X: Matrix
    rows: Indices

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.features.indices)

    def __getitem__(self, chosen: Indices) -> Array:
        return self.features.transform(self.X[self.rows[chosen]])


def _factor(given: NDArray[Any], *, semidefinite: bool) -> tuple[Array, Indices]:
    """Φ and its pivot rows. Pivoting passes over duplicate rows and any other singularity.

    The matrix is checked unless it is known to be ``semidefinite``.
    """
    matrix = given.astype(float, copy=False)
    precision = precision_of(given)
    if not semidefinite:
        matrix = symmetrised(matrix, "The kernel matrix", precision)
    factor, pivots = pivoted_cholesky(matrix, precision)
    if not semidefinite:
        allowed = max(10 * rank_cut(matrix, precision), 1e-9 * matrix.diagonal().max())
        if np.abs(matrix - gram(factor)).max() > allowed:
            raise InputError(
                "The kernel matrix is indefinite, so it is no inner product of any features. Use a "
                "positive semidefinite kernel, such as rbf, or poly with coef0 ≥ 0."
            )
    if not pivots.size:
        raise InputError("The kernel is zero on these rows. Check its parameters and the data.")
    return factor, pivots


def _sample(labels: NDArray[Any], count: int) -> Indices:
    """Rows drawn with a fixed seed, a quarter or more from each class if it has that many."""
    first, second = np.flatnonzero(labels == labels[0]), np.flatnonzero(labels != labels[0])
    share = round(count * len(first) / len(labels))
    share = np.clip(share, count // 4, count - count // 4)
    share = np.clip(share, count - len(second), len(first))
    rng = np.random.default_rng(0)
    drawn = (
        rng.choice(first, share, replace=False),
        rng.choice(second, count - share, replace=False),
    )
    return np.sort(np.concatenate(drawn))
