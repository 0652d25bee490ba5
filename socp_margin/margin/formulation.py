"""The program, written once."""

from functools import lru_cache

from scipy import sparse

from socp_margin._util.linalg import frozen
from socp_margin.conic import Affine, Cone, ConicProgram
from socp_margin.margin.classes import Classes

_T = Affine({"t": 1.0})
_ONE = _T.terms["t"]
_MINUS_ONE = frozen(-_ONE)


def formulate(classes: Classes, kappas: tuple[float, float], *, centred: bool) -> ConicProgram:
    """Minimise t subject to t ≥ ‖w‖, wᵀμ₁ − b − 1 ≥ κ₁‖C₁ᵀw‖ and b − wᵀμ₂ − 1 ≥ κ₂‖C₂ᵀw‖.

    If ``centred``, the origin is moved to the midpoint of the means. That changes only b.
    """
    positive, negative = classes.positive, classes.negative
    mean1, mean2 = (classes.d / 2, classes.d / -2) if centred else (positive.mean, negative.mean)
    return ConicProgram(
        variables={"t": None, "w": len(mean1), "b": None},
        objective=_T,
        blocks=(
            _norm_block(len(mean1)),
            Cone(
                "positive",
                head=Affine({"w": frozen(mean1[None]), "b": _MINUS_ONE}, -1.0),
                tail=Affine({"w": positive.covariance.factor.T}),
                weight=kappas[0],
                gram=positive.covariance.matrix,
            ),
            Cone(
                "negative",
                head=Affine({"b": _ONE, "w": frozen(-mean2[None])}, -1.0),
                tail=Affine({"w": negative.covariance.factor.T}),
                weight=kappas[1],
                gram=negative.covariance.matrix,
            ),
        ),
    )


@lru_cache(maxsize=8)
def _norm_block(n: int) -> Cone:
    return Cone("norm", head=_T, tail=Affine({"w": sparse.eye_array(n)}))
