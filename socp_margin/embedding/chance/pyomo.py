"""Chance constraints in Pyomo."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from socp_margin.conic import Affine, Cone, ConicProgram
from socp_margin.embedding.chance.settings import (
    Chances,
    as_list,
    named_rates,
    require_one_or_each,
    variable_rate,
)
from socp_margin.embedding.entries import entries_of, in_order
from socp_margin.embedding.pyomo import new_block, register_pyomo_solver, require_block
from socp_margin.moments.moments import Moments, statistics_of


def chance_pyomo(
    block: Any,
    moments: Moments | Sequence[Moments],
    x: Any,
    at_least: Any,
    rate: Any,
    *,
    bound: str = "chebyshev",
    cone: str = "squared",
    mean_radius: float = 0.0,
    joint: bool = False,
) -> Any:
    """Add a constraint that must hold with a given probability to a Pyomo model.

    It says that aᵀx ≥ ``at_least`` with probability at least 1 − ``rate``, for a random vector a
    that is known only by its mean and covariance. For "at most", negate x and ``at_least``.

    Parameters
    ----------
    block : Pyomo model or block
        Where the constraint goes.
    moments : Moments or list of Moments
        The mean and covariance of a. A list gives a constraint for each of its members.
    x : indexed Pyomo component or sequence
        Variables, linear expressions or numbers, one for each feature. A component that is indexed
        by the names of the moments' columns is matched by name. For an x of its own in each
        constraint, give a list of those, or a component with two indices.
    at_least : float, Pyomo variable or linear expression
        The level to reach. With a list of moments, it may have an entry for each.
    rate : float or mutable Pyomo Param
        The tolerated chance of falling short. A parameter is read and checked at every solve. With
        a list of moments, it may have an entry for each.
    bound : {"chebyshev", "unimodal", "gaussian"}, default "chebyshev"
        The distributions of aᵀx for which the rate must hold: all, unimodal ones, or normal ones.
    cone : {"squared", "sqrt"}, default "squared"
        How each cone is written: "squared" for conic and mixed-integer solvers, or "sqrt" for
        nonlinear ones such as Ipopt.
    mean_radius : float, default 0.0
        The rate also holds if the true mean is within this Mahalanobis distance of the given one.
    joint : bool, default False
        Whether the rate bounds the chance that any constraint of a list fails. It is then shared
        out equally among them.

    Returns
    -------
    Pyomo block
        The new sub-block: ``chance``, then ``chance_2``, and so on. Its cone is ``rate``, or with a
        list of moments its cones are ``rate_0``, ``rate_1`` and so on.

    Raises
    ------
    InputError
        If ``block`` is not a single block, the sizes do not match, a setting is not valid, or the
        rate is out of range or depends on a variable.

    See Also
    --------
    chance_cvxpy : The same for CVXPY.

    Examples
    --------
    Each unit ordered yields 10 on average, with a standard deviation of 1. Order enough for a yield
    of 80 in four cases out of five, whatever the distribution.

    >>> import pyomo.environ as pyo
    >>> import socp_margin as sm
    >>> model = pyo.ConcreteModel()
    >>> model.order = pyo.Var()
    >>> yields = sm.Moments([10.0], [[1.0]])
    >>> enough = sm.chance_pyomo(model, yields, [model.order], at_least=80, rate=0.2)
    >>> model.cost = pyo.Objective(expr=model.order)
    >>> print(sm.solve(model).status, f"{model.order.value:.3f}")
    optimal 10.000
    """
    from socp_margin_backends.pyomo.emitter import EmittedBlock

    require_block(block, cone)
    chances = Chances(moments, bound, mean_radius, joint)
    vectors = _rows(x, chances)
    levels = _one_or_each(at_least, "at_least", chances.count)
    rates = _entries(rate)
    chances.require_rates(len(rates))
    kappas = [_kappa_expression(chances, entry, name) for name, entry in named_rates(rates)]

    given, cones, weights = {}, [], {}
    for i, member in enumerate(chances.members):
        suffix = f"_{i}" if chances.listed else ""
        name, vector, level = f"rate{suffix}", f"x{suffix}", f"at_least{suffix}"
        given[vector] = entries_of(vectors[i], "x", len(member.mean), statistics_of(member).columns)
        given[level] = entries_of(levels[i], "at_least", 1)
        kappa = kappas[i % len(kappas)]
        if not isinstance(kappa, float):
            weights[name], kappa = kappa, 1.0
        head = Affine({vector: member.mean[None], level: -1.0})
        cones.append(Cone(name, head, Affine({vector: member.factor.T}), weight=kappa))
    sizes = {name: len(entries) for name, entries in given.items()}
    program = ConicProgram(sizes, Affine({}), cones)
    register_pyomo_solver()
    return EmittedBlock(new_block(block, "chance"), program, cone, given, weights).block


def _entries(given: Any) -> list[Any]:
    """The entries of a sequence, a mapping or an indexed component, or the one thing given."""
    if (entries := as_list(given)) is not None:
        return entries
    if not _is_vector(given):
        return [given]
    # A Param's keys leave out the entries that have no value yet.
    keys = list(given.index_set() if hasattr(given, "index_set") else given)
    return [given[key] for key in in_order(keys)]


def _one_or_each(given: Any, name: str, count: int) -> list[Any]:
    entries = _entries(given)
    require_one_or_each(len(entries), name, count)
    return entries * (count // len(entries))


def _rows(x: Any, chances: Chances) -> list[Any]:
    """The x of each constraint."""
    rows = as_list(x)
    if chances.listed and rows and all(map(_is_vector, rows)):
        return _one_or_each(rows, "x", chances.count)
    if chances.listed and hasattr(x, "dim") and x.dim() == 2 and len(x) != chances.n_features:
        by_first: dict[Any, dict[Any, Any]] = defaultdict(dict)
        for (i, j), entry in x.items():
            by_first[i][j] = entry
        return _one_or_each(by_first, "x", chances.count)
    return [x] * chances.count


def _is_vector(entry: Any) -> bool:
    if hasattr(entry, "is_indexed"):
        return bool(entry.is_indexed())
    return hasattr(entry, "keys") or as_list(entry) is not None


def _kappa_expression(chances: Chances, rate: Any, name: str) -> Any:
    """The weight for a number, or an expression that always gives it for a parameter's value."""
    from pyomo.core.expr import NPV_UnaryFunctionExpression, identify_variables
    from pyomo.environ import value

    if not hasattr(rate, "is_potentially_variable"):
        return chances.kappa(rate, name)
    if any(True for _ in identify_variables(rate)):
        raise variable_rate("mutable Param")
    kappa = partial(chances.kappa, name=name)
    if (present := value(rate, exception=False)) is not None:
        kappa(present)
    # Writers and solvers evaluate an expression that holds no variable, so they see only a number.
    return NPV_UnaryFunctionExpression((rate,), "kappa", kappa)
