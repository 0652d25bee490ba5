"""Try a backend on a program, and on rescaled forms of it, until the check accepts an answer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.linalg import frozen
from socp_margin._util.types import Array
from socp_margin.conic.backend import RawResult, Termination
from socp_margin.conic.calling import Calls
from socp_margin.conic.check import Errors, errors_of
from socp_margin.conic.program import Affine, ConicProgram
from socp_margin.conic.rays import descent_ray, infeasibility_ray
from socp_margin.conic.rescaling import Rescaling
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status

DEFAULT_TOL = 5e-7
_TIGHTER = 1e-3
_PROVED = (Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED, Status.FEASIBLE)
_REMEDIES = {
    Status.INACCURATE: "Rescale the program, loosen tol, or try another backend.",
    Status.LIMIT: "Raise max_iter or time_limit, or try another backend.",
    Status.FAILED: "Try another backend.",
}


class _Answer(NamedTuple):
    """One result of a backend, in the program's own variables, and the verdict on it."""

    raw: RawResult
    status: Status
    x: Array | None = None
    z: Array | None = None
    errors: Errors | None = None
    ray: Array | None = None

    @property
    def shortfall(self) -> tuple[bool, float, bool]:
        """What ranks unproved answers: the least is the most useful."""
        error = math.inf
        if self.errors is not None:
            error = self.errors.primal if self.z is None else min(self.errors.worst, 1e300)
        return self.status not in _PROVED, error, self.status == Status.FAILED


def solve_program(program: ConicProgram, calls: Calls, tol: float | None = None) -> ProgramSolution:
    """Solve a program through these calls of one backend, to their tolerance or to ``tol``."""
    form, tol = (
        StandardForm.of(program),
        tol or calls.arguments.tol or max(calls.backend.default_tol, DEFAULT_TOL),
    )
    answer = _search(program, calls, tol)
    if answer.ray is not None:
        # A ray of descent means "unbounded" only if there is a feasible point to start from.
        start = _search(replace(program, objective=Affine({}), maximise=False), calls, tol)
        if start.status in (Status.OPTIMAL, Status.FEASIBLE):
            answer = answer._replace(x=start.x, errors=start.errors)
        else:
            answer = start._replace(z=start.z if start.status == Status.INFEASIBLE else None)
    return _solution(program, form, answer, calls, tol)


def _search(program: ConicProgram, calls: Calls, tol: float) -> _Answer:
    form, answers = StandardForm.of(program), list[_Answer]()
    for rescaling, tightening in _attempts(form, answers):
        given = program if rescaling is None else rescaling.apply(form).program()
        answers.append(answer := _judge(form, calls.solve(given, tightening * tol), rescaling, tol))
        if answer.status in (*_PROVED, Status.LIMIT) or calls.backend.conditioning == "never":
            break
    return min(answers, key=lambda each: each.shortfall)


def _attempts(
    form: StandardForm, answers: list[_Answer]
) -> Iterator[tuple[Rescaling | None, float]]:
    """Each form to try, given the ``answers`` so far, and how much to tighten the solver's aim."""
    zero = np.zeros(len(form.c))
    yield None, 1.0
    if (errors := answers[0].errors) is not None and errors.primal < 1e-3:
        yield None, _TIGHTER
    yield Rescaling.around(form, zero, equilibrate=True), _TIGHTER
    yield Rescaling.around(form, zero, equilibrate=False), 1.0
    # A solver's errors are relative to the size of its point. Seen from nearby, the point is small.
    for equilibrate in (False, True):
        if (x := min(answers, key=lambda each: each.shortfall).x) is not None:
            yield Rescaling.around(form, x, equilibrate=equilibrate), _TIGHTER


def _judge(form: StandardForm, raw: RawResult, rescaling: Rescaling | None, tol: float) -> _Answer:
    claim, x, z = raw.termination, form.point(raw.values), form.multipliers(raw.duals)
    if rescaling is not None:
        back = rescaling.direction if claim == Termination.UNBOUNDED else rescaling.point
        x, z = None if x is None else back(x), None if z is None else rescaling.multipliers(z)
    unproved = {Termination.LIMIT: Status.LIMIT, Termination.FAILED: Status.FAILED}
    status = unproved.get(claim, Status.INACCURATE)
    if claim == Termination.INFEASIBLE:
        ray = None if z is None else infeasibility_ray(form, z)
        return _Answer(raw, status if ray is None else Status.INFEASIBLE, z=ray)
    if claim == Termination.UNBOUNDED:
        ray = None if x is None else descent_ray(form, x)
        return _Answer(raw, status if ray is None else Status.UNBOUNDED, ray=ray)
    if x is None:
        return _Answer(raw, status)
    errors = errors_of(form, x, z, tol)
    if errors.worst <= tol:
        status = Status.OPTIMAL
    elif errors.primal <= tol and z is None and claim == Termination.CONVERGED:
        status = Status.FEASIBLE
    z = None if z is None else form.cones.as_multipliers(z if form.c.any() else 0 * z)
    return _Answer(raw, status, x, z, errors)


def _solution(
    program: ConicProgram, form: StandardForm, answer: _Answer, calls: Calls, tol: float
) -> ProgramSolution:
    raw, status, x, z, errors, ray = answer
    objective = math.nan if x is None else float(form.c @ x) + form.offset
    objective = {Status.INFEASIBLE: math.inf, Status.UNBOUNDED: -math.inf}.get(status, objective)
    residuals = {}
    if errors is not None:
        rows = errors.violations[form.cones.owners]
        starts = [span.start for _, _, span in form.segments if span]
        worst = iter(np.maximum.reduceat(rows, starts).tolist() if starts else ())
        found = {name: next(worst) if span else 0.0 for name, _, span in form.segments}
        residuals = {block.name: found[block.name] for block in program.blocks}
    return ProgramSolution(
        program,
        status,
        _message(answer, calls.name, residuals, tol),
        (-objective if program.maximise else objective) + 0.0,
        {} if x is None else _by_name(form, x),
        {} if z is None else form.duals(frozen(z)),
        None if ray is None else _by_name(form, ray),
        residuals,
        None if errors is None or z is None else errors.gap,
        calls.name,
        raw.solver_status,
        calls.iterations,
        calls.seconds,
        calls.solver_seconds,
    )


def _by_name(form: StandardForm, x: Array) -> dict[str, Any]:
    values = form.values(frozen(x))
    return {k: values[k] if size else float(values[k][0]) for k, size in form.variables.items()}


def _message(answer: _Answer, backend: str, residuals: dict[str, float], tol: float) -> str:
    raw, status, _, z, errors, _ = answer
    if status == Status.OPTIMAL and errors is not None:
        return f"The point is feasible and optimal, verified to a gap of {errors.gap:.0e}."
    if status == Status.FEASIBLE:
        return f"The point is feasible. {backend} gave no duals, so it is not verified as optimal."
    if status == Status.INFEASIBLE:
        return "No point meets the constraints. The duals add them up to a contradiction."
    if status == Status.UNBOUNDED:
        return "The objective improves without end along a ray from a feasible point."
    if errors is None:
        claimed = raw.termination in (Termination.INFEASIBLE, Termination.UNBOUNDED)
        fault = f"No ray proves that it is {raw.termination}" if claimed else "It gave no point"
    elif errors.primal > tol:
        name = max(residuals, key=residuals.__getitem__)
        fault = f"Its point breaks {name!r} by {residuals[name]:.1e}"
    elif z is None:
        fault = "Its point is feasible"
    else:
        fault = f"Its point is feasible, but the gap is {errors.gap:.0e}"
        fault += f" and the duals are off by {errors.dual:.0e}"
    stopped = f"{backend} stopped without a verified answer ({raw.solver_status})"
    return f"{stopped}. {fault}. {_REMEDIES[status]}"
