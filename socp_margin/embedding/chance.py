"""One chance constraint, for anyone's model. A margin problem is two of them and a norm."""

from typing import Any

from socp_margin.conic import Affine, Cone, ConicProgram
from socp_margin.embedding.cvxpy import as_affine_expression
from socp_margin.embedding.pyomo import entries_of, new_block, register_pyomo_solver, require_block
from socp_margin.errors import InputError
from socp_margin.margin.bounds import check_bound, check_rate
from socp_margin.moments.moments import Moments, statistics_of


def chance_cvxpy(
    moments: Moments, x: Any, at_least: Any, rate: float, *, bound: str = "chebyshev"
) -> Any:
    """The CVXPY constraint P(aᵀx ≥ at_least) ≥ 1 − rate, where a is random with these moments.

    Parameters
    ----------
    x, at_least
        A vector and a scalar: variables, affine expressions or constants.
    bound
        The distributions of aᵀx that it must hold for, as in ``MarginProblem``.
    """
    from socp_margin_backends.cvxpy.emitter import Emitted

    program = _program(moments, rate, bound)
    given = {
        "x": as_affine_expression(x, "x", moments.mean.shape),
        "at_least": as_affine_expression(at_least, "at_least", ()),
    }
    return Emitted(program, given).constraints["rate"]


def chance_pyomo(
    block: Any,
    moments: Moments,
    x: Any,
    at_least: Any,
    rate: float,
    *,
    bound: str = "chebyshev",
    cone: str = "squared",
) -> Any:
    """Add that constraint to a Pyomo model or block, and return the new sub-block, ``chance``.

    Parameters
    ----------
    x
        An indexed component or a sequence. One that is indexed by the names of the moments'
        columns is matched by name.
    cone
        ``"squared"`` for conic and mixed-integer solvers, or ``"sqrt"`` for nonlinear ones.
    """
    from socp_margin_backends.pyomo.emitter import EmittedBlock

    require_block(block, cone)
    program = _program(moments, rate, bound)
    given = {
        "x": entries_of(x, "x", len(moments.mean), statistics_of(moments).columns),
        "at_least": entries_of(at_least, "at_least", 1),
    }
    register_pyomo_solver()
    return EmittedBlock(new_block(block, "chance"), program, cone, given).block


def _program(moments: Moments, rate: float, bound: str) -> ConicProgram:
    """A program whose one constraint is μᵀx − at_least ≥ κ‖Cᵀx‖, for the covariance C·Cᵀ."""
    if not isinstance(moments, Moments):
        raise InputError(
            f"Expected Moments, not {type(moments).__name__}. Build them with "
            "Moments(mean, covariance) or Moments.from_data(X)."
        )
    kappa = check_bound(bound).kappa(check_rate(rate, "rate", bound))
    head = Affine({"x": moments.mean[None], "at_least": -1.0})
    tail = Affine({"x": moments.factor.T})
    cone = Cone("rate", head, tail, weight=kappa)
    return ConicProgram({"x": len(moments.mean), "at_least": None}, Affine({}), [cone])
