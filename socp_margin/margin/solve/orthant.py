"""Solve a problem with signs or an L1 norm by its geometry, and check the answer by arithmetic."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from socp_margin.conic import RawResult
from socp_margin.conic.backend import DEFAULT_TOL
from socp_margin.conic.calling import Calls
from socp_margin.conic.capabilities import Capability
from socp_margin.geometry.ellipsoids import Ellipsoid, Pair
from socp_margin.geometry.orthant.bounds import Orthant, OrthantBracket
from socp_margin.geometry.orthant.columns import ShapeByColumns
from socp_margin.geometry.program import DistanceProgram
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve.check import certificate_of, checked_solution, usable
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.sparse_rows import SparseCovariance


def takes_orthant(problem: MarginProblem) -> bool:
    """Whether the problem is two ellipsoids with signs or an L1 norm, and nothing else."""
    conditions = problem.conditions
    if problem.classes.subgroups or conditions.blocks or conditions.variables:
        return False
    return not (conditions.is_plain_distance or conditions.has_integers)


def goes_by_orthant(problem: MarginProblem, calls: Calls) -> bool:
    """Whether it is such a problem, on a backend that needs only products with its ellipsoids."""
    return Capability.MATRIX_FREE in calls.backend.takes and takes_orthant(problem)


def solve_orthant(problem: MarginProblem, calls: Calls) -> Solution:
    """Hand the backend the ellipsoids and the conditions, and verify what comes back."""
    classes, conditions, unit = problem.classes, problem.conditions, problem.classes.unit
    shapes = (_columns(member.statistics.covariance, unit) for member in classes.members)
    pair = Pair(classes.d / unit, *map(Ellipsoid, shapes, problem.kappas))
    signs = np.zeros(len(pair.d)) if conditions.signs is None else conditions.signs
    orthant = Orthant(signs, conditions.l1_ratio)
    names = [member.name for member in classes.members]
    write = partial(formulate, classes, problem.kappas, conditions, centred=True)
    program = DistanceProgram.of(write, pair, ["norm", *names], orthant)

    tol = calls.arguments.tol
    raw = calls.solve(program, tol or calls.backend.default_tol)
    certificate = _certify(OrthantBracket(pair, orthant), raw, names).scaled(unit)
    # Side conditions are verified to one default tolerance, whichever backend solves them.
    status = certificate.status(raw.termination, tol, DEFAULT_TOL)
    solution = checked_solution(problem, calls, raw, certificate, status)
    if certificate.touching and signs.any():
        # Under signs, the points that prove infeasibility need not be one common point.
        return replace(solution, certificate=replace(certificate, touching=False))
    return solution


def _columns(covariance: Covariance, unit: float) -> ShapeByColumns:
    """The covariance of x/unit, in which sparse rows stay sparse."""
    if unit != 1:
        covariance = covariance.divided(unit)
    ridge, deviations = covariance.ridge, covariance.deviations
    if not isinstance(covariance, SparseCovariance):
        return ShapeByColumns(
            covariance.root, ridge, deviations, known=None if ridge else covariance.given
        )
    own = covariance.operator
    shares = np.sqrt(own.weights)
    matrix = (sparse.diags_array(shares) @ own.rows).T.tocsr()
    return ShapeByColumns(matrix, ridge, deviations, centring=(own.mean, shares))


def _certify(bracket: OrthantBracket, raw: RawResult, names: Sequence[str]) -> Certificate:
    """The bounds that the backend's direction and points give. Neither is trusted or improved."""
    if (w := usable(raw.values.get("w"), len(bracket.d))) is not None:
        bracket.offer_direction(w)
    first, second = (
        usable(raw.duals.get(name), shape.width)
        for name, shape in zip(names, bracket.shapes, strict=True)
    )
    bracket.offer_points(bracket.balls if first is None or second is None else (first, second))
    return certificate_of(bracket, weights=(1.0, 1.0))
