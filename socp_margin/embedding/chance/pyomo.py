"""Chance constraints in Pyomo."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

from socp_margin.conic import Affine, Cone, ConicProgram
from socp_margin.embedding.chance.settings import (
    Chances,
    as_list,
    named_rates,
    require_one_or_each,
    variable_rate,
)
from socp_margin.embedding.pyomo import entries_of, new_block, register_pyomo_solver, require_block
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
    """Add those constraints to a Pyomo model or block, and return the new sub-block, ``chance``.

    Its cone is ``rate``, or with a list of moments its cones are ``rate_0``, ``rate_1`` and so on.

    Parameters
    ----------
    x
        An indexed component or a sequence. One that is indexed by the names of the moments'
        columns is matched by name. For a row each, give a list of those, or use two indices.
    rate
        A number or a mutable ``Param``, or with a list of moments a sequence or an indexed one.
    cone
        ``"squared"`` for conic and mixed-integer solvers, or ``"sqrt"`` for nonlinear ones.
    """
    from socp_margin_backends.pyomo.emitter import EmittedBlock

    require_block(block, cone)
    chances = Chances(moments, bound, mean_radius, joint)
    vectors = _rows(x, chances)
    levels = _one_or_each(at_least, "at_least", chances.count)
    rates = _entries(rate)
    chances.require_rates(len(rates))
    kappas = [_following(chances, entry, name) for name, entry in named_rates(rates)]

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
    if all(isinstance(key, Integral) for key in keys):
        keys.sort()
    return [given[key] for key in keys]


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


def _following(chances: Chances, rate: Any, name: str) -> Any:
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
