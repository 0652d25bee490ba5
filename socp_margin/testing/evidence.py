"""The further checks of a backend that gives duals: that they, and any rays, are right."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.calling import Calls, SolveArguments, UnsupportedError
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.registry import resolve
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status
from socp_margin.testing.planted_programs import planted_programs
from socp_margin.testing.programs import (
    general_programs,
    known_duals,
    known_quadratic_duals,
    programs_without_optima,
    quadratic_programs,
)

_UNPROVED = (Status.INACCURATE, Status.LIMIT, Status.FAILED)


class _Recorder(Backend):
    """A backend that passes each call on to another, and notes its claims and which had rays."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.takes = backend.takes
        self.conditioning = backend.conditioning
        self.default_tol = backend.default_tol
        self.claims: set[str] = set()
        self.rays: set[str] = set()

    def unsupported(self, program: ConicProgram) -> str | None:
        return self._backend.unsupported(program)

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        raw = self._backend.solve(program, options)
        claim = raw.termination
        self.claims.add(claim)
        if claim == Termination.INFEASIBLE and raw.duals:
            self.rays.add(claim)
        if claim == Termination.UNBOUNDED and raw.values:
            self.rays.add(claim)
        return raw


def evidence_faults(name: str | Backend, tol: float, allow_limit: bool) -> Iterator[str]:
    """What is wrong with the backend's duals and rays: nothing, if it gives no duals."""

    def new_backend() -> Backend:
        backend, _ = resolve(name)
        return backend

    if not any(_gives_duals(new_backend(), program) for _, program, _ in general_programs()):
        return
    yield from _dual_faults(new_backend(), "known duals", *known_duals(), tol)

    def faults(cases: Iterable[tuple[str, ConicProgram, float]], *, hard: bool) -> Iterator[str]:
        for case, program, infimum in cases:
            backend = _Recorder(new_backend())
            try:
                calls = Calls(backend, "It", SolveArguments(tol=tol / 2))
                answer = solve_program(program, calls)
            except UnsupportedError:
                continue
            if answer.status == Status.LIMIT and allow_limit:
                continue
            if fault := _fault(answer, backend, infimum, tol, hard):
                yield f"{case}: {fault}"

    yield from faults(general_programs(), hard=False)
    yield from faults(programs_without_optima(), hard=False)
    yield from faults(planted_programs(), hard=True)
    # Any other backend meets squares only as a cone, whose scaling is not its responsibility.
    if Capability.SQUARES in new_backend().takes:
        yield from _dual_faults(
            new_backend(), "known duals with squares", *known_quadratic_duals(), tol
        )
        yield from faults(quadratic_programs(), hard=False)
        yield from faults(planted_programs(squares=True), hard=True)


def _gives_duals(backend: Backend, program: ConicProgram) -> bool:
    with suppress(Exception):  # A crash on these programs is reported already.
        if backend.unsupported(program) is None:
            duals = backend.solve(program, Options()).duals
            return StandardForm.of(program).multipliers(duals) is not None
    return False


def _dual_faults(
    backend: Backend, case: str, program: ConicProgram, expected: dict[str, list[float]], tol: float
) -> Iterator[str]:
    """Look at the duals as they are given, since the check mends those just outside their cones."""
    if backend.unsupported(program) is not None:
        return
    try:
        duals = backend.solve(program, Options()).duals
    except Exception as error:
        yield f"{case}: raised {error!r}"
        return
    if not duals:
        return
    for block, right in expected.items():
        given = np.ravel(duals.get(block, ()))
        # On a curved surface, an error of tol in the objective allows its root in the duals.
        if len(given) != len(right) or not np.abs(given - right).max() <= tol**0.5 * max(right):
            yield f"{case}: those of {block!r} are {given.round(6).tolist()}, not {right}"


def _fault(
    answer: ProgramSolution, backend: _Recorder, infimum: float, tol: float, hard: bool
) -> str | None:
    """What is wrong with the answer to a program with this infimum, if anything."""
    stopped = f"({answer.solver_status})"
    if math.isfinite(infimum):
        if answer.status not in (Status.OPTIMAL, Status.FEASIBLE):
            return f"{answer.status}, not optimal. {answer.message}"
        error = abs(answer.objective / infimum - 1)
        return None if error <= tol else f"objective off by {error:.0e}"
    expected = Status.INFEASIBLE if infimum > 0 else Status.UNBOUNDED
    if answer.status == expected:
        return None
    if answer.status in _UNPROVED and expected in backend.rays:
        return f"its ray does not prove that the program is {expected} {stopped}"
    # Without a ray nothing can be proved, so only the plain programs must draw a claim.
    if answer.status in _UNPROVED and (hard or backend.claims & {"infeasible", "unbounded"}):
        return None
    return f"{answer.status}, not {expected} {stopped}"
