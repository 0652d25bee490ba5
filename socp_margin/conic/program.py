"""A second-order cone program as frozen data."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from socp_margin._util.caching import cached
from socp_margin._util.linalg import frozen, norm
from socp_margin._util.types import Array, Mask, Matrix, is_count
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.printing import affine_text, variables_text
from socp_margin.errors import InputError

# A printed program shows only so many blocks, so that it fits on a screen.
_BLOCKS_SHOWN = 20


@dataclass(frozen=True, eq=False, init=False)
class Affine:
    """A vector that is a sum of matrices times variables, plus a constant.

    The objective and the constraints of a ``ConicProgram`` are made of these.

    Parameters
    ----------
    terms : mapping from str to array-like or sparse matrix
        The matrix that multiplies each variable, by the variable's name. It has a column for each
        entry of the variable. A number or a vector stands for a matrix of one row.
    constant : float or array-like of shape (n_rows,), default 0.0
        What is added to the sum. A number is added to every row.

    Raises
    ------
    InputError
        If the parts differ in their numbers of rows, or hold NaN or infinity.

    Attributes
    ----------
    terms : mapping from str to ndarray or sparse matrix
        The matrices, read-only and with two dimensions.
    constant : ndarray of shape (n_rows,)
        The constant of each row.

    Examples
    --------
    >>> from socp_margin.conic import Affine
    >>> cost = Affine({"x": [3, 4], "y": -1}, 10)
    >>> print(cost)
    [3, 4]·x - y + 10
    >>> cost.at({"x": [1, 1], "y": 2})
    array([15.])
    """

    terms: Mapping[str, Matrix]
    constant: Array

    def __init__(self, terms: Mapping[str, Matrix], constant: ArrayLike = 0.0) -> None:
        matrices = {name: _frozen_matrix(matrix) for name, matrix in terms.items()}
        # A float is the usual constant, and NumPy's tests of one would slow small programs.
        if isinstance(constant, float):
            length, is_finite = 1, math.isfinite(constant)
        else:
            constant = np.ravel(np.asarray(constant, dtype=float))
            length, is_finite = len(constant), bool(np.isfinite(constant).all())
        heights = {matrix.shape[0] for matrix in matrices.values()} or {length}
        height = max(heights)
        if len(heights) > 1 or length not in (1, height):
            raise InputError("The terms and constant of an Affine need the same number of rows.")
        if not is_finite:
            raise InputError("A constant is NaN or infinite. Leave out a bound that does not bind.")
        offsets = np.empty(height)
        offsets[:] = constant
        object.__setattr__(self, "terms", matrices)
        object.__setattr__(self, "constant", frozen(offsets))

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.constant)

    def at(self, point: Mapping[str, ArrayLike]) -> Array:
        """Evaluate the expression at a point.

        Parameters
        ----------
        point : mapping from str to float or array-like
            The value of each variable, by name.

        Returns
        -------
        ndarray of shape (n_rows,)
            The value of each row.
        """
        value = self.constant.copy()
        for name, matrix in self.terms.items():
            value += matrix @ np.atleast_1d(np.asarray(point[name], dtype=float))
        return value

    def __str__(self) -> str:
        return affine_text(self.terms, self.constant)


@dataclass(frozen=True, eq=False)
class Cone:
    """A second-order cone constraint: head ≥ weight·‖tail‖.

    Parameters
    ----------
    name : str
        The name under which its residual and its duals are reported.
    head : Affine
        The larger side, which has one row.
    tail : Affine
        The vector whose Euclidean norm is bounded.
    weight : float, default 1.0
        A factor on the norm, from 0 up. It stands apart from the tail so that a CVXPY or Pyomo
        model can hold it as a parameter.
    gram : callable or None, default None
        A function without arguments that returns MᵀM, for a tail whose only matrix is M. A backend
        that needs this product can then skip computing it.

    Raises
    ------
    InputError
        If a side is no ``Affine``, the head has more rows than one, the tail has none, or the
        weight is negative or not finite.

    Attributes
    ----------
    name, head, tail, weight, gram
        The parameters, as they were given.

    Examples
    --------
    >>> import numpy as np
    >>> from socp_margin.conic import Affine, Cone
    >>> disc = Cone("disc", head=Affine({}, 5.0), tail=Affine({"x": np.eye(2)}))
    >>> print(disc)
    5 ≥ ‖x‖
    >>> disc.violation({"x": [6, 8]})
    5.0
    """

    name: str
    head: Affine
    tail: Affine
    weight: float = 1.0
    gram: Callable[[], Array] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        _require_affine(self.head, "head", self.name)
        _require_affine(self.tail, "tail", self.name)
        if self.head.size != 1 or not self.tail.size or not 0 <= self.weight < math.inf:
            raise InputError(
                f"Cone {self.name!r} needs a head of one row, a tail of at least one, and a "
                "finite weight that is not negative."
            )

    def violation(self, point: Mapping[str, ArrayLike]) -> float:
        """Measure how far a point breaks the constraint.

        Parameters
        ----------
        point : mapping from str to float or array-like
            The value of each variable, by name.

        Returns
        -------
        float
            The amount by which weight·‖tail‖ exceeds the head, or 0 if the constraint holds.
        """
        shortfall = self.weight * norm(self.tail.at(point)) - self.head.at(point)[0]
        return float(np.maximum(shortfall, 0.0))

    def __str__(self) -> str:
        weight = "" if self.weight == 1 else f"{self.weight:.6g} "
        return f"{self.head} ≥ {weight}‖{self.tail}‖"


@dataclass(frozen=True, eq=False)
class Linear:
    """A block of linear constraints: body ≥ 0 in every row, or body = 0.

    Parameters
    ----------
    name : str
        The name under which its residual and its duals are reported.
    body : Affine
        The expression, with a row for each constraint.
    equality : bool, default False
        Whether the rows must equal zero, rather than be at least zero.

    Raises
    ------
    InputError
        If the body is no ``Affine``.

    Attributes
    ----------
    name, body, equality
        The parameters, as they were given.

    Examples
    --------
    >>> from socp_margin.conic import Affine, Linear
    >>> budget = Linear("budget", Affine({"x": [1, 1]}, -10), equality=True)
    >>> print(budget)
    [1, 1]·x - 10 = 0
    >>> budget.violation({"x": [3, 4]})
    3.0
    """

    name: str
    body: Affine
    equality: bool = False

    def __post_init__(self) -> None:
        _require_affine(self.body, "body", self.name)

    def violation(self, point: Mapping[str, ArrayLike]) -> float:
        """Measure how far a point breaks the constraints.

        Parameters
        ----------
        point : mapping from str to float or array-like
            The value of each variable, by name.

        Returns
        -------
        float
            The violation of the worst row, or 0 if every row holds.
        """
        value = self.body.at(point)
        return float(np.max(np.abs(value) if self.equality else -value, initial=0.0))

    def __str__(self) -> str:
        return f"{self.body} {'=' if self.equality else '≥'} 0"


@dataclass(frozen=True, eq=False, repr=False)
class ConicProgram:
    """A second-order cone program, in a form that every backend can be given.

    It has a linear or convex quadratic objective, and named constraints that are called blocks.
    Margin problems, CVXPY and Pyomo models, and files all become one. A program cannot be changed:
    its methods return new programs.

    Parameters
    ----------
    variables : mapping from str to int or None
        The length of each variable, or None for a scalar.
    objective : Affine
        The linear part of the objective, which has one row.
    blocks : sequence of Cone or Linear
        The constraints. No two variables or blocks may share a name.
    maximise : bool, default False
        Whether to maximise the objective rather than minimise it.
    squares : Affine or None, default None
        A vector whose squared norm is added to the objective, or subtracted if that is maximised.
    integers : mapping from str to bool or array-like of bool, optional
        The variables that take whole values: True for a whole variable, or a mask over its entries.

    Raises
    ------
    InputError
        If a name repeats, a variable is not declared, or a part has the wrong type or shape.

    Attributes
    ----------
    variables, objective, blocks, maximise, squares
        The parameters, as they were given. The blocks are a tuple.
    integers : dict from str to ndarray of bool
        A mask for each variable that has an integer entry.

    See Also
    --------
    solve : Solve a program, and verify the answer.
    read_program : Read a program from a file.

    Examples
    --------
    Find the point of a disc of radius 5 that is farthest along (3, 4).

    >>> import numpy as np
    >>> import socp_margin as sm
    >>> from socp_margin.conic import Affine, Cone
    >>> disc = Cone("disc", head=Affine({}, 5.0), tail=Affine({"x": np.eye(2)}))
    >>> program = sm.ConicProgram({"x": 2}, Affine({"x": [3, 4]}), [disc], maximise=True)
    >>> program
    maximise [3, 4]·x over x ∈ R^2
    subject to
      disc: 5 ≥ ‖x‖
    >>> sm.solve(program).values["x"].round(3)
    array([3., 4.])
    """

    variables: Mapping[str, int | None]
    objective: Affine
    blocks: Sequence[Cone | Linear]
    maximise: bool = field(default=False, kw_only=True)
    squares: Affine | None = field(default=None, kw_only=True)
    integers: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "variables", dict(self.variables))
        object.__setattr__(self, "blocks", tuple(self.blocks))
        self._check_types()
        object.__setattr__(self, "integers", integer_masks(self.variables, self.integers))
        if self.squares is not None and not self.squares.size:
            object.__setattr__(self, "squares", None)
        require_different_names([*self.variables, *self.block_names])
        self._check_shapes()

    def _check_types(self) -> None:
        if not isinstance(self.objective, Affine):
            raise InputError(
                f"The objective must be an Affine, not {type(self.objective).__name__}."
            )
        if not isinstance(self.squares, Affine | None):
            raise InputError(
                f"squares must be an Affine, not {type(self.squares).__name__}. For xᵀPx with "
                "P = FᵀF, pass Affine({'x': F})."
            )
        for name, size in self.variables.items():
            # The test for a plain int comes first only because it is much quicker.
            if not (size is None or (type(size) is int and size > 0) or is_count(size)):
                raise InputError(f"The length of {name!r} must be None or from 1 up, not {size!r}.")
        for block in self.blocks:
            if not isinstance(block, Cone | Linear):
                raise InputError(f"A block must be a Cone or a Linear, not {type(block).__name__}.")

    def _check_shapes(self) -> None:
        if self.objective.size != 1:
            raise InputError(f"The objective must have one row, not {self.objective.size}.")
        self._check_terms("the objective", self.objective)
        if self.squares is not None:
            self._check_terms("the squares", self.squares)
        for block in self.blocks:
            if isinstance(block, Cone):
                self._check_terms(block.name, block.head)
                self._check_terms(block.name, block.tail)
            else:
                self._check_terms(block.name, block.body)

    def _check_terms(self, owner: str, expression: Affine) -> None:
        for name, matrix in expression.terms.items():
            if name not in self.variables:
                raise InputError(f"Variable {name!r} is used in {owner} but is not declared.")
            size = self.variables[name] or 1
            if matrix.shape[1] != size:
                raise InputError(
                    f"Variable {name!r} has length {size}, but its matrix in {owner} has "
                    f"{matrix.shape[1]} columns."
                )

    @property
    def block_names(self) -> list[str]:
        """The names of the blocks, in order.

        :meta private:
        """
        return [block.name for block in self.blocks]

    @property
    def has_squares(self) -> bool:
        """Whether the objective is quadratic.

        :meta private:
        """
        return self.squares is not None

    @property
    def has_integers(self) -> bool:
        """Whether any variable must take whole values.

        :meta private:
        """
        return bool(self.integers)

    @property
    def needs(self) -> frozenset[Capability]:
        """The capabilities that a backend must take to be given the program as it stands.

        :meta private:
        """
        needs = set()
        if self.maximise:
            needs.add(Capability.MAXIMISATION)
        if self.has_squares:
            needs.add(Capability.SQUARES)
        if self.has_integers:
            needs.add(Capability.INTEGERS)
        return frozenset(needs)

    def with_blocks(
        self,
        *blocks: Cone | Linear,
        variables: Mapping[str, int | None] | None = None,
        integers: Mapping[str, Any] | None = None,
    ) -> "ConicProgram":
        """Make a program with further constraints, which may use further variables.

        Parameters
        ----------
        *blocks : Cone or Linear
            The constraints to add. Each call checks the whole program, so pass many at once.
        variables : mapping from str to int or None, optional
            The length of each new variable, or None for a scalar.
        integers : mapping from str to bool or array-like of bool, optional
            The variables, old or new, that take whole values. An integer entry stays one.

        Returns
        -------
        ConicProgram
            The new program, with the same objective.

        Raises
        ------
        InputError
            If a name is taken, a variable is not declared, or a part has the wrong type or shape.
        """
        if twice := sorted(self.variables.keys() & (variables or {})):
            raise InputError(
                f"The program has a variable {twice[0]!r} already. Choose another name."
            )
        declared = {**self.variables, **(variables or {})}
        masks = dict(self.integers)
        for name, mask in integer_masks(declared, integers).items():
            masks[name] = mask | masks.get(name, False)
        return ConicProgram(
            declared,
            self.objective,
            (*self.blocks, *blocks),
            maximise=self.maximise,
            squares=self.squares,
            integers=masks,
        )

    def with_objective(
        self, objective: Affine, *, maximise: bool = False, squares: Affine | None = None
    ) -> "ConicProgram":
        """Make a program with the same constraints and another objective.

        No part of the old objective is kept, neither its sense nor its squares.

        Parameters
        ----------
        objective : Affine
            The linear part of the objective, which has one row.
        maximise : bool, default False
            Whether to maximise it rather than minimise it.
        squares : Affine or None, default None
            A vector whose squared norm is added to it, or subtracted if it is maximised.

        Returns
        -------
        ConicProgram
            The new program.

        Raises
        ------
        InputError
            If a variable is not declared, or a part has the wrong type or shape.
        """
        return ConicProgram(
            self.variables,
            objective,
            self.blocks,
            maximise=maximise,
            squares=squares,
            integers=self.integers,
        )

    def objective_at(self, point: Mapping[str, ArrayLike]) -> float:
        """The whole objective at a point, with its squares.

        :meta private:
        """
        value = float(self.objective.at(point)[0])
        if self.squares is None:
            return value
        rows = self.squares.at(point)
        return value + (-1.0 if self.maximise else 1.0) * float(rows @ rows)

    def residuals(self, point: Mapping[str, ArrayLike]) -> dict[str, float]:
        """Measure how far a point breaks each block.

        Parameters
        ----------
        point : mapping from str to float or array-like
            The value of each variable, by name.

        Returns
        -------
        dict from str to float
            The violation of each block, by name. It is 0 where the block holds.
        """
        return {block.name: block.violation(point) for block in self.blocks}

    def __repr__(self) -> str:
        over = variables_text(self.variables, self.integers)
        shown = self.blocks[:_BLOCKS_SHOWN]
        width = max((len(block.name) for block in shown), default=0) + 1
        lines = [f"  {block.name + ':':{width}} {block}" for block in shown]
        if len(self.blocks) > len(shown):
            lines.append(f"  and {len(self.blocks) - len(shown):,} more blocks")
        sense = "maximise" if self.maximise else "minimise"
        return "\n".join([f"{sense} {self._objective_text()} over {over}", "subject to", *lines])

    def _objective_text(self) -> str:
        linear = str(self.objective)
        if self.squares is None:
            return linear
        squares = f"‖{self.squares}‖²"
        if linear == "0":
            return f"-{squares}" if self.maximise else squares
        return f"{linear} {'-' if self.maximise else '+'} {squares}"


class DeferredProgram(ConicProgram):
    """A program whose ``blocks`` may be given as a function, which runs when they are first read.

    Extend it to carry a description that some backends use in place of the blocks. A subclass's own
    arguments need defaults: ``dataclasses.replace`` passes on only those below, so that an altered
    copy loses a description that no longer fits it. Deferred blocks are not validated.
    """

    def __init__(
        self,
        variables: Mapping[str, int | None],
        objective: Affine,
        blocks: Sequence[Cone | Linear] | Callable[[], Sequence[Cone | Linear]],
        *,
        maximise: bool = False,
        squares: Affine | None = None,
        integers: Mapping[str, Any] | None = None,
    ) -> None:
        masks = integer_masks(variables, integers)
        if callable(blocks):
            # The fields are frozen, so they cannot be assigned in the usual way.
            vars(self).update(
                variables=variables,
                objective=objective,
                maximise=maximise,
                squares=squares,
                integers=masks,
            )
            self._write_blocks = blocks
        else:
            super().__init__(
                variables, objective, blocks, maximise=maximise, squares=squares, integers=masks
            )

    @cached
    def blocks(self) -> Sequence[Cone | Linear]:
        return tuple(self._write_blocks())


def require_different_names(names: Sequence[str]) -> None:
    """Refuse a name that two of a program's variables and blocks share."""
    if len(set(names)) < len(names):
        twice, _ = Counter(names).most_common(1)[0]
        raise InputError(f"Variables and blocks need different names, but {twice!r} repeats.")


def integer_masks(
    variables: Mapping[str, int | None], integers: Mapping[str, Any] | None
) -> dict[str, Mask]:
    """A read-only mask for each variable that has an integer entry."""
    if integers is None:
        return {}
    if not isinstance(integers, Mapping):
        raise InputError(
            "integers must map names to True or to a mask, as in {'z': True}, not be a "
            f"{type(integers).__name__}."
        )
    masks = {}
    for name, given in integers.items():
        if name not in variables:
            raise InputError(f"Variable {name!r} is listed in integers but is not declared.")
        size, flags = variables[name] or 1, np.asarray(given)
        # Numbers are refused, because [0, 1] could be a mask or a list of positions.
        if flags.dtype != bool or flags.shape not in ((), (size,)):
            raise InputError(
                f"integers[{name!r}] must be True, or a mask of length {size} that holds True or "
                f"False for each entry. It holds {flags.dtype.name} in the shape {flags.shape}."
            )
        if flags.any():
            masks[name] = np.full(size, flags)
            masks[name].setflags(write=False)
    return masks


def _require_affine(given: object, part: str, block: str) -> None:
    if not isinstance(given, Affine):
        raise InputError(
            f"The {part} of {block!r} must be an Affine, not {type(given).__name__}. Write a "
            "constant as Affine({}, 5.0), and a matrix times a variable as Affine({'x': matrix})."
        )


def _frozen_matrix(matrix: Matrix) -> Matrix:
    """A read-only matrix. One that is read-only already is shared, not copied."""
    if isinstance(matrix, np.ndarray):
        if matrix.ndim == 2 and not matrix.flags.writeable and matrix.dtype == np.float64:
            return matrix
    elif sparse.issparse(matrix):
        if matrix.format != "csr" or matrix.data.flags.writeable:
            matrix = sparse.csr_array(matrix, dtype=float, copy=True)
            matrix.sum_duplicates()
            require_finite(frozen(matrix.data))
        return matrix
    return require_finite(frozen(np.array(matrix, dtype=float, ndmin=2)))


def require_finite(values: Array) -> Array:
    """The coefficients, if a program can hold them."""
    if not np.isfinite(values).all():
        raise InputError("A coefficient is NaN or infinite. A program holds finite numbers only.")
    return values
