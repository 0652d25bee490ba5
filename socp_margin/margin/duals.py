"""The multipliers of a margin problem's blocks.

The dual of the widest margin is the closest pair of points, so a problem that is a distance gets
its multipliers from the points that the check verified, whichever backend solved it.
"""

import numpy as np
from scipy import linalg, sparse

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.conditions import Conditions
from socp_margin.margin.problem import MarginProblem
from socp_margin.moments.covariance import Covariance


def duals_of(problem: MarginProblem, certificate: Certificate) -> dict[str, Array]:
    """The multipliers by block, which for a ray add the constants up to −1. Empty without any."""
    if certificate.duals is not None:
        return dict(certificate.duals)
    if certificate.offsets is None or certificate.weights is None:
        return {}
    classes = problem.classes
    if not problem.conditions.is_plain_distance:
        between = classes.d - sum(certificate.offsets)
        total, duals = _in_orthant(problem.conditions, between, certificate.upper)
    elif certificate.touching:
        total = 0.5
        duals = {"norm": np.zeros(1 + problem.n_features)}
    else:
        between = classes.d - sum(certificate.offsets)
        total = 1 / norm(between)
        duals = {"norm": np.append(1.0, -total * between)}
    radii = _radii(problem, certificate) if classes.subgroups else certificate.offsets
    members = zip(classes.members, problem.kappas, certificate.weights, radii, strict=True)
    for member, kappa, weight, radius in members:
        ball = _coordinates(member.statistics.covariance, radius / (kappa or 1.0))
        duals[member.name] = total * weight * np.append(1.0, -ball / max(norm(ball), 1.0))
    return duals


def _in_orthant(
    conditions: Conditions, between: Array, margin: float
) -> tuple[float, dict[str, Array]]:
    """Each class's multiplier, and those of the norm, the signs and the L1 norm.

    The signs take the part of the points' difference that they forbid. The L1 norm takes as much
    of the rest as it can, and the Euclidean norm what is left. A ray, with no margin, has neither.
    """
    total, cost = (1 / margin, 1.0) if margin else (0.5, 0.0)
    slope = total * between
    duals = {}
    if (signs := conditions.signs) is not None:
        forbidden = np.maximum(-signs * slope, 0.0)
        duals["signs"] = forbidden[signs != 0]
        slope = slope + signs * forbidden
    ratio, head = cost * conditions.l1_ratio, cost * (1 - conditions.l1_ratio)
    clipped = np.clip(slope, -ratio, ratio)
    if conditions.l1_ratio:
        duals["l1"] = np.concatenate([ratio + clipped, ratio - clipped]) / 2
    tail = clipped - slope
    duals["norm"] = np.append(head, tail * min(head / (norm(tail) or 1.0), 1.0))
    return total, duals


def _radii(problem: MarginProblem, certificate: Certificate) -> list[Array]:
    """The step from each subgroup's mean to its point, in the user's coordinates."""
    classes = problem.classes
    members = zip(classes.working.members, problem.kappas, certificate.balls, strict=True)
    radii = [
        classes.unit * kappa * member.statistics.covariance.shape.point(ball)
        for member, kappa, ball in members
    ]
    return radii if classes.span is None else [classes.span.lift(radius) for radius in radii]


def _coordinates(covariance: Covariance, radius: Array) -> Array:
    """The shortest a with Ca = radius, for the factor C that the program is written with."""
    from scipy.sparse.linalg import lsmr

    # Each feature is put in its own unit, or those in small units would be lost to rounding.
    units = np.where(covariance.deviations > 0, covariance.deviations, 1.0)
    factor = sparse.diags_array(1 / units) @ covariance.factor
    if sparse.issparse(factor):
        steps = 10 * min(factor.shape)
        return np.asarray(lsmr(factor, radius / units, atol=0, btol=0, conlim=0, maxiter=steps)[0])
    return np.asarray(linalg.lstsq(factor, radius / units)[0])
