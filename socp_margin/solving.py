"""Hand a problem to a backend, and check what comes back."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from socp_margin.conic import Backend, RawResult, Termination
from socp_margin.conic.calling import SolveArguments, call
from socp_margin.conic.registry import canonical_name, load_backend
from socp_margin.conic.status import Status
from socp_margin.errors import InputError
from socp_margin.geometry.program import PairProgram
from socp_margin.margin.certificate import Certificate, certify, usable
from socp_margin.margin.conditioning import attempts
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem, classes_of, kappas_of, require_problem
from socp_margin.margin.solution import Solution


def solve(
    problem: MarginProblem,
    backend: str = "native",
    *,
    tol: float | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    **solver_options: Any,
) -> Solution:
    """Solve a problem on one backend, and verify the answer independently of it.

    An infeasible problem or a solver's failure is a status, not an exception.

    Parameters
    ----------
    backend
        A name from ``available_backends()``, ``"cvxpy:SOLVER"`` or ``"pyomo:solver_name"``.
    tol
        The relative error in t that must be verified for the status ``optimal``. The default is
        1e-8 for ``native`` and 5e-7 for the others.
    max_iter, time_limit
        The most iterations, in the solver's own count, and the most seconds. A solver that
        cannot honour one of them warns.
    **solver_options
        Passed to the solver under its own names.
    """
    arguments = SolveArguments(tol, max_iter, time_limit, solver_options)
    return run(require_problem(problem), load_backend(backend), canonical_name(backend), arguments)


def sweep(
    problem: MarginProblem,
    rate_pairs: Iterable[Sequence[float]],
    backend: str = "native",
    *,
    tol: float | None = None,
    max_iter: int | None = None,
    time_limit: float | None = None,
    **solver_options: Any,
) -> list[Solution]:
    """A solution for each (max_fnr, max_fpr), in order, each verified as by ``solve``.

    ``native`` reuses its work from one pair to the next. The limits apply to each pair.
    """
    arguments = SolveArguments(tol, max_iter, time_limit, solver_options)
    require_problem(problem)
    try:
        pairs = [(max_fnr, max_fpr) for max_fnr, max_fpr in rate_pairs]
    except (TypeError, ValueError) as error:
        raise InputError(
            "rate_pairs must hold pairs (max_fnr, max_fpr), such as [(0.1, 0.3), (0.2, 0.2)]."
        ) from error
    problems = [problem.with_rates(*pair) for pair in pairs]
    solver, name = load_backend(backend), canonical_name(backend)
    return [run(each, solver, name, arguments) for each in problems]


def run(problem: MarginProblem, backend: Backend, name: str, arguments: SolveArguments) -> Solution:
    """``solve``, on a backend that is already loaded."""
    started = time.perf_counter()
    full, kappas = classes_of(problem), kappas_of(problem)
    classes = full.working
    n = len(classes.d)
    pair = classes.pair(kappas)
    tol = arguments.tol or backend.default_tol

    best: tuple[Status, Certificate, RawResult] | None = None
    iterations: int | None = None
    centred = PairProgram.of(formulate(classes, kappas, centred=True), pair)
    for program, scaling, tightening in attempts(backend, centred, pair):
        options = arguments.left(tightening * tol, iterations or 0, time.perf_counter() - started)
        if options is None:
            raw = RawResult(Termination.LIMIT, solver_status="iteration or time limit")
        else:
            raw = call(backend, name, program, options)
        if raw.iterations is not None:
            iterations = (iterations or 0) + raw.iterations
        w = usable(raw.values.get("w"), n)
        certificate = certify(pair, raw, w if w is None or not scaling else scaling.invert(w), tol)
        certificate = certificate.scaled(full.unit)
        if full.span:
            certificate = certificate.lifted(full, kappas)
        certificate = certificate.as_predicted(full, kappas)
        status = certificate.status(raw.termination, arguments.tol, backend.default_tol)
        verified = status in (Status.OPTIMAL, Status.INFEASIBLE)
        if best is None or verified or _merit(status, certificate) > _merit(*best[:2]):
            best = status, certificate, raw
        if verified or options is None:
            break

    assert best is not None
    status, certificate, raw = best
    iterates = raw.iterates
    if iterates is not None:
        iterates = np.apply_along_axis(full.span.lift, 2, iterates) if full.span else iterates
        iterates = full.unit * iterates + full.centre
    plane = certificate.plane(full)
    seconds = time.perf_counter() - started
    return Solution(
        problem, status, name, raw.solver_status, iterations, seconds, iterates, plane, certificate
    )


def _merit(status: Status, certificate: Certificate) -> tuple[float, bool]:
    return certificate.lower, status != Status.FAILED
