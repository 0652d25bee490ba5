"""Solve a problem with ``max_features`` on a backend that searches subsets, and check its proof."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from socp_margin._util.types import Indices
from socp_margin.conic import RawResult
from socp_margin.conic.calling import Calls, UnsupportedError
from socp_margin.conic.status import Status
from socp_margin.geometry.ellipsoids import Bracket, Ellipsoid, Pair
from socp_margin.geometry.pair.tangency import Tangency
from socp_margin.geometry.subsets.columns import ColumnGroups
from socp_margin.geometry.subsets.forward import forward
from socp_margin.geometry.subsets.program import SubsetProgram, SubsetResult
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import Conditions
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve.check import checked_solution, usable
from socp_margin.margin.solve.subset_check import widest_margin
from socp_margin.margin.weight_bounds import greedy_plane


class Reach(NamedTuple):
    """The features that forward selection takes, and the largest open κ that they allow."""

    kappa: float
    features: Indices


def takes_subsets(problem: MarginProblem) -> bool:
    """Whether the problem has ``max_features``, and nothing that the search cannot take."""
    return problem.conditions.max_features is not None and not _obstacles(problem)


def _obstacles(problem: MarginProblem) -> list[str]:
    conditions = problem.conditions
    present = {
        "l1_ratio": conditions.l1_ratio,
        "subgroups": problem.classes.subgroups,
        "added blocks": conditions.blocks or conditions.variables or conditions.integers,
    }
    return [name for name, value in present.items() if value]


def solve_subsets(problem: MarginProblem, calls: Calls) -> Solution:
    """The best classifier on few columns. At a limit it is the best so far, with a verified gap."""
    if obstacles := _obstacles(problem):
        raise UnsupportedError(
            f"Backend {calls.name!r} cannot solve this problem: it does not take max_features "
            f"together with {' or '.join(obstacles)}. Use the backend 'scip'."
        )
    classes, conditions, backend = problem.classes, problem.conditions, calls.backend
    columns = _columns(classes, conditions, problem.kappas)
    write = partial(formulate, classes, problem.kappas, centred=True)
    start = _start(problem, columns)
    program = SubsetProgram.of(write, columns, start, conditions.max_nodes, conditions.progress)
    raw = calls.solve(program, calls.arguments.tol or backend.default_tol)

    certificate = _certify(columns, raw).scaled(classes.unit)
    # No one point is common to the ellipsoids in every subset, so the certificate has none.
    status = certificate.status(raw.termination, calls.arguments.tol, backend.default_tol)
    if certificate.u is None and certificate.upper == 0:
        status = Status.INFEASIBLE
    return checked_solution(problem, calls, raw, certificate, status)


def _start(problem: MarginProblem, columns: ColumnGroups) -> list[int]:
    """Under signs, the columns that open rates and advice rest on, so that any budget has them."""
    if columns.signs is None:
        return []
    plane = greedy_plane(problem.classes, problem.kappas, problem.conditions)
    return [] if plane is None else sorted(set(columns.owners[plane.w != 0].tolist()))


def _certify(columns: ColumnGroups, raw: RawResult) -> Certificate:
    """Bounds on the best subset's margin: the backend's own direction, and its proof."""
    proof = raw.proof if isinstance(raw, SubsetResult) else ()
    certificate = Certificate(upper=widest_margin(columns, proof))
    w = usable(raw.values.get("w"), len(columns.owners))
    if w is None or len(set(columns.owners[w != 0].tolist())) > columns.limit:
        return certificate
    if columns.signs is not None and (columns.signs * w).min() < 0:
        return certificate
    bracket = Bracket(columns.pair)
    first, second = bracket.offer_direction(w)
    if bracket.u is None:
        return certificate
    return replace(
        certificate,
        lower=bracket.lower,
        rounding=bracket.rounding,
        u=bracket.u,
        reaches=bracket.reaches,
        offsets=(columns.pair.first.point(first), columns.pair.second.point(second)),
        weights=bracket.weights,
    )


def forward_reach(
    classes: Classes, conditions: Conditions, kappas: tuple[float | None, float | None]
) -> Reach:
    """How far the rates that are open can be tightened on ``max_features`` columns, at least.

    ``kappas`` has the κ of each rate, or None where it is open. Two open rates share their κ.
    The search starts from the same columns, so it meets any smaller κ whatever its budget is.
    Signs play no part, and a class with subgroups counts as their mixture.
    """
    radius = conditions.mean_radius
    held = np.array([0.0 if kappa is None else kappa + radius for kappa in kappas])
    growing = np.array([float(kappa is None) for kappa in kappas])
    columns = _columns(classes, conditions, (1.0, 1.0))
    features = columns.features(forward(columns, held, growing))
    tangency = Tangency.of(columns.restricted(features))
    if tangency is None:
        return Reach(math.inf, features)
    if growing.all():
        return Reach(tangency.largest_equal() - radius, features)
    curve = tangency.swapped() if growing[0] else tangency
    return Reach(curve.largest_second(held.sum()) - radius, features)


def _columns(classes: Classes, conditions: Conditions, kappas: tuple[float, ...]) -> ColumnGroups:
    """The classes in ``unit``. They keep their own coordinates, as a span would mix the columns."""
    assert conditions.feature_columns is not None
    assert conditions.max_features is not None
    if classes.unit == 1:
        pair = classes.pair(kappas)
    else:
        first, second = (
            Ellipsoid(side.covariance.divided(classes.unit).shape, kappa)
            for side, kappa in zip((classes.positive, classes.negative), kappas, strict=True)
        )
        pair = Pair(classes.d / classes.unit, first, second)
    return ColumnGroups(pair, conditions.feature_columns, conditions.max_features, conditions.signs)
