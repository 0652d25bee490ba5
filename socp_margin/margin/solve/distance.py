"""Try a backend on each form of a margin problem, until the geometric check is satisfied."""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from socp_margin.conic import RawResult, Termination
from socp_margin.conic.calling import Calls
from socp_margin.conic.status import Status
from socp_margin.geometry.ellipsoids import Pair
from socp_margin.geometry.hulls.bounds import Hulls
from socp_margin.geometry.program import DistanceProgram
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.classes import Classes
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve.check import certify, usable
from socp_margin.margin.solve.scaling import attempts

if TYPE_CHECKING:
    from socp_margin.margin.solving import default_backend as default_backend
    from socp_margin.margin.solving import solve_by_matrices as solve_by_matrices
    from socp_margin.margin.solving import solve_by_products as solve_by_products
    from socp_margin.margin.solving import solve_problem as solve_problem

_VERIFIED = (Status.OPTIMAL, Status.INFEASIBLE)
# A gap above this leaves w less precise than usual, which is mended if a dense X would be small.
_ROUGH, _CHEAP = 1e-12, 2**21


def __getattr__(name: str) -> Any:
    """The entry points, which have moved to ``margin.solving``."""
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(import_module("socp_margin.margin.solving"), name)


def with_matrices(problem: MarginProblem, calls: Calls) -> Solution:
    """Solve a problem that is a distance between convex bodies, with dense factors."""
    classes, kappas = problem.classes.working, problem.kappas
    bodies = classes.hulls(kappas) if classes.subgroups else classes.pair(kappas)
    return _solve_bodies(problem, classes, bodies, calls)


def with_products(problem: MarginProblem, calls: Calls) -> Solution | None:
    """Solve with the sparse rows alone, if the problem is held so and the backend can."""
    if not (getattr(calls.backend, "matrix_free", False) and problem.conditions.geometric):
        return None
    pair = (classes := problem.classes).operators(problem.kappas)
    return None if pair is None else _solve_bodies(problem, classes, pair, calls)


def is_settled(found: Solution) -> bool:
    """Whether to keep what products found, rather than turn to dense matrices."""
    classes = found.problem.classes
    numbers = len(classes.d) * (classes.positive.covariance.rank + classes.negative.covariance.rank)
    rough = (found.gap or 0.0) > _ROUGH and numbers < _CHEAP
    return (found.status in _VERIFIED and not rough) or not classes.fits_densely


def _solve_bodies(
    problem: MarginProblem, classes: Classes, bodies: Pair | Hulls, calls: Calls
) -> Solution:
    """``classes`` are the problem's own, or those that it works in."""
    backend, arguments = calls.backend, calls.arguments
    full, kappas, n = problem.classes, problem.kappas, len(classes.d)
    span = None if classes is full else full.span
    tol = arguments.tol or backend.default_tol

    best: tuple[Status, Certificate, RawResult] | None = None
    names = [member.name for member in classes.members]
    write = partial(formulate, classes, kappas, centred=True)
    centred = DistanceProgram.of(write, bodies, ["norm", *names])
    for program, scaling, tightening in attempts(backend, centred, classes, kappas):
        raw = calls.solve(program, tightening * tol)
        w = usable(raw.values.get("w"), n)
        w = w if w is None or not scaling else scaling.invert(w)
        # A general solver's unfinished duals are no bound of its own, so the check finds one.
        unfinished = raw.termination == Termination.LIMIT and scaling is not None
        duals = [None if unfinished else raw.duals.get(name) for name in names]
        certificate = certify(bodies, raw, duals, w, tol)
        certificate = certificate.scaled(full.unit)
        if span:
            certificate = certificate.lifted(full, kappas)
        certificate = certificate.as_predicted(full, kappas)
        status = certificate.status(raw.termination, arguments.tol, backend.default_tol)
        verified = status in _VERIFIED
        if best is None or verified or _merit(status, certificate) > _merit(*best[:2]):
            best = status, certificate, raw
        if verified or calls.exhausted:
            break

    assert best is not None
    status, certificate, raw = best
    iterates = raw.iterates
    if iterates is not None:
        iterates = np.apply_along_axis(span.lift, 2, iterates) if span else iterates
        iterates = full.unit * iterates + full.centre
    plane = certificate.plane(full)
    return Solution(
        problem,
        status,
        calls.name,
        raw.solver_status,
        calls.iterations,
        calls.seconds,
        iterates,
        plane,
        certificate,
        calls.solver_seconds,
    )


def _merit(status: Status, certificate: Certificate) -> tuple[float, bool]:
    return certificate.lower, status != Status.FAILED
