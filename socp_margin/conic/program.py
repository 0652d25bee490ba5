"""A second-order cone program as frozen data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from socp_margin._util.linalg import dense, frozen, norm
from socp_margin._util.types import Array, Matrix
from socp_margin.errors import InputError


@dataclass(frozen=True, eq=False, init=False)
class Affine:
    """The vector Σ terms[name] @ name + constant.

    Parameters
    ----------
    terms
        A dense or sparse matrix for each variable used. A number or a vector means one row.
    constant
        A vector, or a number for every row.
    """

    terms: Mapping[str, Matrix]
    constant: Array

    def __init__(self, terms: Mapping[str, Matrix], constant: ArrayLike = 0.0) -> None:
        matrices = {name: _frozen_matrix(matrix) for name, matrix in terms.items()}
        heights = {matrix.shape[0] for matrix in matrices.values()} or {np.size(constant)}
        offsets = np.empty(heights.pop())
        if heights or (
            not isinstance(constant, float) and np.size(constant) not in (1, offsets.size)
        ):
            raise InputError("The terms and constant of an Affine need the same number of rows.")
        offsets[:] = constant
        object.__setattr__(self, "terms", matrices)
        object.__setattr__(self, "constant", frozen(offsets))

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.constant)

    def at(self, point: Mapping[str, ArrayLike]) -> Array:
        """The value at a point, given as a value for each variable."""
        value = self.constant.copy()
        for name, matrix in self.terms.items():
            value += matrix @ np.atleast_1d(np.asarray(point[name], dtype=float))
        return value

    def __str__(self) -> str:
        parts = [_term(matrix, name) for name, matrix in self.terms.items() if abs(matrix).sum()]
        if self.constant.any() or not parts:
            parts.append(f"{self.constant[0]:.6g}" if self.size == 1 else _vector(self.constant))
        return " + ".join(parts).replace("+ -", "- ")


@dataclass(frozen=True, eq=False)
class Cone:
    """The constraint head ≥ weight · ‖tail‖, where the head has one row.

    The weight stands apart from the tail so that a model can change it without a rebuild.
    ``gram``, if given, returns MᵀM for the tail's only matrix M: a backend that needs this
    product can then skip computing it.
    """

    name: str
    head: Affine
    tail: Affine
    weight: float = 1.0
    gram: Callable[[], Array] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.head.size != 1 or not self.tail.size or not self.weight >= 0:
            raise InputError(
                f"Cone {self.name!r} needs a head of one row, a tail of at least one, and a "
                "weight that is not negative."
            )

    def violation(self, point: Mapping[str, ArrayLike]) -> float:
        """How far the point is from satisfying the constraint: 0 if it does."""
        shortfall = self.weight * norm(self.tail.at(point)) - self.head.at(point)[0]
        return float(np.maximum(shortfall, 0.0))

    def __str__(self) -> str:
        weight = "" if self.weight == 1 else f"{self.weight:.6g} "
        return f"{self.head} ≥ {weight}‖{self.tail}‖"


@dataclass(frozen=True, eq=False)
class Linear:
    """The constraint body ≥ 0 in every row, or body = 0 if ``equality`` is set."""

    name: str
    body: Affine
    equality: bool = False

    def violation(self, point: Mapping[str, ArrayLike]) -> float:
        """How far the point is from satisfying the worst row: 0 if it satisfies all."""
        value = self.body.at(point)
        return float(np.max(np.abs(value) if self.equality else -value, initial=0.0))

    def __str__(self) -> str:
        return f"{self.body} {'=' if self.equality else '≥'} 0"


@dataclass(frozen=True, eq=False, repr=False)
class ConicProgram:
    """A linear objective to minimise, subject to named cone and linear blocks.

    Parameters
    ----------
    variables
        The length of each variable, or None for a scalar.
    objective
        An ``Affine`` of one row.
    blocks
        The constraints. Variables and blocks all have different names.
    """

    variables: Mapping[str, int | None]
    objective: Affine
    blocks: Sequence[Cone | Linear]

    def __post_init__(self) -> None:
        object.__setattr__(self, "variables", dict(self.variables))
        object.__setattr__(self, "blocks", tuple(self.blocks))
        names = [*self.variables, *(block.name for block in self.blocks)]
        if len(set(names)) < len(names):
            raise InputError(f"Variables and blocks need different names, but these are {names}.")
        if self.objective.size != 1:
            raise InputError(f"The objective must have one row, not {self.objective.size}.")
        self._check("the objective", self.objective)
        for block in self.blocks:
            for part in (block.head, block.tail) if isinstance(block, Cone) else (block.body,):
                self._check(block.name, part)

    def _check(self, owner: str, expression: Affine) -> None:
        for name, matrix in expression.terms.items():
            if name not in self.variables:
                raise InputError(f"Variable {name!r} is used in {owner} but is not declared.")
            if matrix.shape[1] != (size := self.variables[name] or 1):
                raise InputError(
                    f"Variable {name!r} has length {size}, but its matrix in {owner} has "
                    f"{matrix.shape[1]} columns."
                )

    def residuals(self, point: Mapping[str, ArrayLike]) -> dict[str, float]:
        """Each block's violation at a point such as ``{"t": t, "w": w, "b": b}``."""
        return {block.name: block.violation(point) for block in self.blocks}

    def __repr__(self) -> str:
        over = ", ".join(
            name if size is None else f"{name} ∈ R^{size}" for name, size in self.variables.items()
        )
        width = max((len(block.name) for block in self.blocks), default=0) + 1
        blocks = (f"  {block.name + ':':{width}} {block}" for block in self.blocks)
        return "\n".join([f"minimise {self.objective} over {over}", "subject to", *blocks])


def _frozen_matrix(matrix: Matrix) -> Matrix:
    """A read-only matrix. One that is read-only already is shared, not copied."""
    if isinstance(matrix, np.ndarray):
        if matrix.ndim == 2 and not matrix.flags.writeable and matrix.dtype == np.float64:
            return matrix
    elif sparse.issparse(matrix):
        if matrix.format != "csr" or matrix.data.flags.writeable:
            matrix = sparse.csr_array(matrix, dtype=float, copy=True)
            matrix.sum_duplicates()
            _require_finite(frozen(matrix.data))
        return matrix
    return _require_finite(frozen(np.array(matrix, dtype=float, ndmin=2)))


def _require_finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise InputError("A coefficient is NaN or infinite. A program holds finite numbers only.")
    return values


def _vector(values: Array) -> str:
    shown = [f"{value:.4g}" for value in values[:4]]
    return f"[{', '.join(shown)}{', …' if len(values) > 4 else ''}]"


def _term(matrix: Matrix, name: str) -> str:
    rows, columns = matrix.shape
    if rows == columns == 1:
        value = float(dense(matrix)[0, 0])
        return {1.0: "", -1.0: "-"}.get(value, f"{value:.6g} ") + name
    if rows == 1:
        return f"{_vector(dense(matrix)[0])}·{name}"
    if rows == columns == (matrix != 0).sum() and (matrix.diagonal() == 1).all():
        return name
    return f"[{rows}×{columns}] {name}"
