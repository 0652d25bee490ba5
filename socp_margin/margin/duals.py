"""The multipliers of a margin problem's blocks.

The dual of the widest margin is the closest pair of points, so a problem that is a distance gets
its multipliers from the points that the check verified, whichever backend solved it.
"""

import numpy as np
from scipy import linalg, sparse

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.problem import MarginProblem
from socp_margin.moments.covariance import Covariance


def duals_of(problem: MarginProblem, certificate: Certificate) -> dict[str, Array]:
    """The multipliers by block, which for a ray add the constants up to −1. Empty without any."""
    if certificate.duals is not None:
        return dict(certificate.duals)
    if certificate.offsets is None or certificate.weights is None:
        return {}
    classes = problem.classes
    if certificate.touching:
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
