"""The checks that every backend must pass."""

import io
import math
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout

from socp_margin._util.linalg import norm
from socp_margin.conic import Backend, Options, Termination
from socp_margin.conic.calling import UnsupportedError
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.registry import resolve
from socp_margin.conic.status import Status
from socp_margin.solving import solve
from socp_margin.testing.evidence import evidence_faults
from socp_margin.testing.integers import integer_faults
from socp_margin.testing.planted import planted_cases
from socp_margin.testing.programs import general_programs, quadratic_programs

# A backend may neither decline these cases nor stop at a limit on them.
_REQUIRED_CASES = ("plain", "plain, overlapping")


def check_backend(
    name: str | Backend, *, t_tol: float = 1e-6, w_tol: float = 1e-3, allow_limit: bool = False
) -> None:
    """Test a backend on problems whose answers are known.

    Call it from the tests of a package that adds a backend.

    Parameters
    ----------
    name : str or Backend
        The backend's name, or an instance.
    t_tol : float, default 1e-6
        The relative error allowed in an objective.
    w_tol : float, default 1e-3
        The relative error allowed in a classifier's weights.
    allow_limit : bool, default False
        Whether the status ``limit`` is an acceptable answer to the hard problems.

    Raises
    ------
    AssertionError
        If the backend does not conform. The message lists every fault.
    InputError
        If the backend is unknown, or cannot run here.

    See Also
    --------
    Backend : The class to extend.

    Notes
    -----
    The backend must solve classifiers that are built around a chosen optimum, find their
    infeasible twins infeasible, solve conic programs of other shapes, and print nothing. It may
    decline any but the plainest through ``Backend.unsupported``.

    Duals and rays are optional. A backend that gives duals for general programs is also held to
    known duals, to unbounded programs, and to programs in awkward units. Any ray that it gives must
    prove its claim. A backend that takes squares in the objective faces all of these with squares
    too.

    A backend that takes integer variables is also held to known integer optima, bounds and claims.
    It may decline every program that has a cone.
    """
    takes_integers = Capability.INTEGERS in resolve(name)[0].takes
    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed):
        faults = [
            *_classifier_faults(name, t_tol, w_tol, allow_limit, may_decline=takes_integers),
            *_program_faults(name, t_tol),
            *evidence_faults(name, t_tol, allow_limit),
            *(integer_faults(name, t_tol) if takes_integers else ()),
        ]
    if printed.getvalue():
        faults.append(f"it printed {printed.getvalue()[:80]!r}")
    if faults:
        label = name if isinstance(name, str) else type(name).__name__
        raise AssertionError("\n- ".join([f"Backend {label!r} does not conform:", *faults]))


def _classifier_faults(
    name: str | Backend, t_tol: float, w_tol: float, allow_limit: bool, *, may_decline: bool
) -> Iterator[str]:
    for case, (problem, w) in planted_cases():
        try:
            solution = solve(problem, name)
        except UnsupportedError as error:
            if case in _REQUIRED_CASES and not may_decline:
                yield f"{case}: {error}"
            continue
        if solution.status == Status.LIMIT and allow_limit and case not in _REQUIRED_CASES:
            continue
        expected = Status.INFEASIBLE if w is None else Status.OPTIMAL
        if solution.status != expected:
            yield f"{case}: {solution.status}, not {expected} ({solution.solver_status})"
        elif w is not None:
            t_error = abs(solution.t / norm(w) - 1)
            w_error = norm(solution.w - w) / norm(w)
            if not (t_error <= t_tol and w_error <= w_tol):
                yield f"{case}: t is off by {t_error:.0e} and w by {w_error:.0e}"


def _program_faults(name: str | Backend, tol: float) -> Iterator[str]:
    cases = list(general_programs())
    if Capability.SQUARES in resolve(name)[0].takes:
        cases += [case for case in quadratic_programs() if math.isfinite(case[2])]
    for case, program, optimum in cases:
        backend, _ = resolve(name)
        if backend.unsupported(program) is not None:
            continue
        try:
            raw = backend.solve(program, Options())
            expected = Termination.CONVERGED if math.isfinite(optimum) else Termination.INFEASIBLE
            if raw.termination != expected:
                yield f"{case}: {raw.termination}, not {expected}"
            elif math.isfinite(optimum):
                error = abs(program.objective_at(raw.values) / optimum - 1)
                violation = max(program.residuals(raw.values).values(), default=0.0)
                if not (error <= tol and violation <= tol):
                    yield f"{case}: objective off by {error:.0e}, constraints by {violation:.0e}"
        except Exception as error:
            yield f"{case}: raised {error!r}"
