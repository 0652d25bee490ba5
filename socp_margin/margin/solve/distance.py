"""Solve a margin problem as the distance between two convex bodies.

The backend is tried on each form of the program, until the geometric check is satisfied.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from socp_margin._util.types import Array
from socp_margin.conic import RawResult, Termination
from socp_margin.conic.calling import Calls
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.retrying import retry
from socp_margin.conic.status import Status
from socp_margin.geometry.ellipsoids import Pair
from socp_margin.geometry.hulls.bounds import Hulls
from socp_margin.geometry.program import DistanceProgram
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.classes import Classes
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve.check import certify, checked_solution, usable
from socp_margin.margin.solve.scaling import Attempt, attempts
from socp_margin.margin.span import Span

_VERIFIED = (Status.OPTIMAL, Status.INFEASIBLE)
# A gap above this leaves w less precise than dense factors would make it.
_LARGEST_KEPT_GAP = 1e-12
# Dense factors of fewer entries than this take so little time that a rough answer is redone.
_MOST_ENTRIES_TO_REDO = 2**21


class _CheckedAttempt(NamedTuple):
    """The backend's result for one form of the program, and the check's verdict on it."""

    raw: RawResult
    certificate: Certificate
    status: Status

    def is_verified(self) -> bool:
        return self.status in _VERIFIED

    def merit(self) -> tuple[float, bool]:
        """Among unverified outcomes, prefer the widest margin, and then any but a failure."""
        return self.certificate.lower, self.status != Status.FAILED


def solve_dense(problem: MarginProblem, calls: Calls) -> Solution:
    """Solve a problem that is a distance between convex bodies, with dense factors."""
    classes = problem.classes.working
    return _solve_bodies(problem, classes, classes.bodies(problem.kappas), calls)


def solve_matrix_free(problem: MarginProblem, calls: Calls) -> Solution | None:
    """Solve by products alone, if the classes are stored as sparse rows and the backend can."""
    pair = problem.classes.operators(problem.kappas)
    if pair is None or not problem.conditions.is_plain_distance:
        return None
    if Capability.MATRIX_FREE not in calls.backend.takes:
        return None
    return _solve_bodies(problem, problem.classes, pair, calls)


def is_settled(solution: Solution) -> bool:
    """Whether to keep what products found, rather than turn to dense matrices."""
    classes = solution.problem.classes
    entries = len(classes.d) * (classes.positive.covariance.rank + classes.negative.covariance.rank)
    worth_refining = (solution.gap or 0.0) > _LARGEST_KEPT_GAP and entries < _MOST_ENTRIES_TO_REDO
    return (solution.status in _VERIFIED and not worth_refining) or not classes.fits_densely


def _solve_bodies(
    problem: MarginProblem, working: Classes, bodies: Pair | Hulls, calls: Calls
) -> Solution:
    """Solve for the bodies of ``working``: the problem's classes, perhaps in other coordinates."""
    backend, classes, kappas = calls.backend, problem.classes, problem.kappas
    tol = calls.arguments.tol or backend.default_tol
    span = None if working is classes else classes.span
    names = [member.name for member in working.members]

    def run(attempt: Attempt) -> _CheckedAttempt:
        raw = calls.solve(attempt.program, attempt.tightening * tol)
        w = usable(raw.values.get("w"), len(working.d))
        if w is not None and attempt.scaling is not None:
            w = attempt.scaling.invert(w)
        # Ignore the duals of a general solver that stopped early: the check finds a closer bound.
        # Only general solvers are given a rescaled program.
        is_general_solver = attempt.scaling is not None
        unfinished = is_general_solver and raw.termination == Termination.LIMIT
        duals = [None if unfinished else raw.duals.get(name) for name in names]

        certificate = certify(bodies, raw, duals, w, tol).scaled(classes.unit)
        if span is not None:
            certificate = certificate.in_original_space(classes, kappas)
        certificate = certificate.with_kernel_error(classes, kappas)
        status = certificate.status(raw.termination, calls.arguments.tol, backend.default_tol)
        return _CheckedAttempt(raw, certificate, status)

    write = partial(formulate, working, kappas, centred=True)
    centred = DistanceProgram.of(write, bodies, ["norm", *names])
    raw, certificate, status = retry(
        map(run, attempts(backend, centred, working, kappas)),
        accept=_CheckedAttempt.is_verified,
        merit=_CheckedAttempt.merit,
        give_up=lambda _: calls.exhausted,
    )
    iterates = None if raw.iterates is None else _in_users_units(raw.iterates, classes, span)
    return checked_solution(problem, calls, raw, certificate, status, iterates)


def _in_users_units(iterates: Array, classes: Classes, span: Span | None) -> Array:
    if span is not None:
        iterates = np.apply_along_axis(span.lift, 2, iterates)
    return classes.unit * iterates + classes.centre
