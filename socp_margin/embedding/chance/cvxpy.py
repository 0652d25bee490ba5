"""Chance constraints in CVXPY."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Matrix
from socp_margin.embedding.chance.settings import (
    Chances,
    as_list,
    variable_rate,
)
from socp_margin.embedding.cvxpy import as_affine_expression
from socp_margin.errors import InputError
from socp_margin.moments.moments import Moments


def chance_cvxpy(
    moments: Moments | Sequence[Moments],
    x: Any,
    at_least: Any,
    rate: Any,
    *,
    bound: str = "chebyshev",
    mean_radius: float = 0.0,
    joint: bool = False,
) -> Any:
    """Make a CVXPY constraint that must hold with a given probability.

    It says that aᵀx ≥ ``at_least`` with probability at least 1 − ``rate``, for a random vector a
    that is known only by its mean and covariance. For "at most", negate x and ``at_least``.

    Parameters
    ----------
    moments : Moments or list of Moments
        The mean and covariance of a. A list gives a constraint for each of its members.
    x : CVXPY expression or array-like of shape (n_features,)
        Variables, affine expressions or constants. With a list of moments, it may have a row for
        each.
    at_least : scalar CVXPY expression or float
        The level to reach. With a list of moments, it may have an entry for each.
    rate : float or cvxpy.Parameter
        The tolerated chance of falling short. A parameter is read and checked at every solve. With
        a list of moments, it may have an entry for each.
    bound : {"chebyshev", "unimodal", "gaussian"}, default "chebyshev"
        The distributions of aᵀx for which the rate must hold: all, unimodal ones, or normal ones.
    mean_radius : float, default 0.0
        The rate also holds if the true mean is within this Mahalanobis distance of the given one.
    joint : bool, default False
        Whether the rate bounds the chance that any constraint of a list fails. It is then shared
        out equally among them.

    Returns
    -------
    cvxpy.Constraint
        One constraint, which has an entry and a dual for each member of a list.

    Raises
    ------
    InputError
        If the sizes do not match, an expression is not affine, a setting is not valid, or the rate
        is out of range or depends on a variable.

    See Also
    --------
    chance_pyomo : The same for Pyomo.

    Examples
    --------
    Each unit ordered yields 10 on average, with a standard deviation of 1. Order enough for a yield
    of 80 in four cases out of five, whatever the distribution.

    >>> import cvxpy as cp
    >>> import socp_margin as sm
    >>> order = cp.Variable(1)
    >>> enough = sm.chance_cvxpy(sm.Moments([10.0], [[1.0]]), order, at_least=80, rate=0.2)
    >>> answer = sm.solve(cp.Problem(cp.Minimize(order[0]), [enough]))
    >>> print(answer.status, order.value.round(3))
    optimal [10.]
    """
    import cvxpy as cp

    chances = Chances(moments, bound, mean_radius, joint)
    if chances.listed:
        vectors = _one_or_each(x, "x", (chances.n_features,), chances.count)
        levels = _one_or_each(at_least, "at_least", (), chances.count)
        scores, spreads = _scores_and_spreads(chances.members, vectors)
    else:
        (only,) = chances.members
        vector = as_affine_expression(x, "x", only.mean.shape)
        levels = as_affine_expression(at_least, "at_least", ())
        scores, spreads = only.mean @ vector, cp.norm(only.factor.T @ vector)

    if not _holds_expression(rate):
        return cp.multiply(chances.kappas(rate), spreads) <= scores - levels

    rate = _as_expression(rate, "rate")
    kappas = _kappa_parameter(chances, rate)
    # CVXPY cannot see behind a callback. These terms put the user's own parameters in the model's
    # `param_dict`, which is the way to reach them in a copy.
    nothing = sum(0 * cp.sum(parameter) for parameter in rate.parameters())
    return cp.multiply(kappas, spreads) <= scores - levels + nothing


def _one_or_each(given: Any, name: str, shape: tuple[int, ...], count: int) -> Any:
    """An affine expression of this shape, or of ``count`` rows that have it."""
    expression = _as_expression(given, name)
    size = math.prod(shape)
    if expression.size == size:
        return as_affine_expression(expression, name, shape)
    # With more than one feature, a matrix the other way round has the right size and wrong rows.
    if expression.size != count * size or (size > 1 and expression.shape != (count, *shape)):
        raise InputError(
            f"{name} must have shape {shape} for all {count} Moments, or {(count, *shape)} for "
            f"each its own, but it has shape {expression.shape}."
        )
    return as_affine_expression(expression, name, (count, *shape))


def _as_expression(given: Any, name: str) -> Any:
    """An expression, an array, or lists of expressions and numbers, as one expression."""
    import cvxpy as cp

    if isinstance(given, cp.Expression):
        return given
    try:
        if not _holds_expression(given):
            return cp.Constant(np.asarray_chkfinite(given, dtype=float))
        parts = [_as_expression(entry, name) for entry in given]
        return cp.hstack(parts) if all(part.size == 1 for part in parts) else cp.vstack(parts)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold CVXPY expressions or finite numbers, in rows of one length."
        ) from error


def _holds_expression(given: Any) -> bool:
    import cvxpy as cp

    return isinstance(given, cp.Expression) or any(map(_holds_expression, as_list(given) or ()))


def _scores_and_spreads(members: Sequence[Moments], x: Any) -> tuple[Any, Any]:
    """The vectors of μᵀx and of ‖Cᵀx‖, for one x or for a row of x each.

    CVXPY's time goes with the number of expressions and not their size, so all the factors of one
    rank make one product and one norm. Padding them to the same rank would slow the solver.
    """
    import cvxpy as cp

    n = len(members[0].mean)
    flat = cp.vec(x, order="C")

    def products(places: Sequence[int], factors: Sequence[Matrix]) -> Any:
        """The matrix with a column Cᵀx for each of these places and factors."""
        if any(map(sparse.issparse, factors)):
            rows = sparse.coo_array(sparse.hstack([sparse.coo_array(f) for f in factors]).T)
        else:
            rows = sparse.coo_array(np.hstack(factors).T)
        rank = factors[0].shape[1]
        starts = n * np.array(places)[rows.row // rank] if x.ndim == 2 else 0
        matrix = sparse.csr_array(
            (rows.data, (rows.row, starts + rows.col)), shape=(rows.shape[0], x.size)
        )
        return cp.reshape(matrix @ flat, (rank, len(places)), order="F")

    factors = [member.factor for member in members]
    by_rank = defaultdict(list)
    for i, factor in enumerate(factors):
        by_rank[factor.shape[1]].append(i)
    norms = [
        cp.norm(products(places, [factors[i] for i in places]), 2, axis=0)
        for places in by_rank.values()
    ]
    order = np.argsort(np.concatenate(list(by_rank.values())))
    scores = products(range(len(members)), [member.mean[:, None] for member in members])[0]
    return scores, cp.hstack(norms)[order]


def _kappa_parameter(chances: Chances, rate: Any) -> Any:
    """A parameter that always holds the weights for the rate's present value."""
    import cvxpy as cp

    if rate.variables():
        raise variable_rate("cp.Parameter")
    chances.require_rates(rate.size)
    # A partial, unlike a closure, follows the model into a pickle or a deep copy.
    read = partial(_read_kappas, chances, rate)
    if all(parameter.value is not None for parameter in rate.parameters()):
        read()
    return cp.CallbackParam(read, shape=() if rate.size == 1 else (rate.size,), nonneg=True)


def _read_kappas(chances: Chances, rate: Any) -> float | Array:
    if rate.value is None:
        raise InputError(f"The rate {rate.name()} has no value. Give it one before you solve.")
    return chances.kappas(np.ravel(rate.value))
