"""Solve a problem with ``max_features`` or integer variables on an integer solver.

Only the solver's whole search shows that its point is the best. So the classifier is verified, and
its optimality is passed on as the solver's claim and bound.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import frozen, norm
from socp_margin._util.types import Array
from socp_margin.conic import RawResult, Termination
from socp_margin.conic.calling import Calls
from socp_margin.conic.integers import NOTICEABLE
from socp_margin.conic.retrying import retry
from socp_margin.conic.rounding import Rounded
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status
from socp_margin.geometry.ellipsoids import Plane
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve.check import certify
from socp_margin.margin.solve.scaling import Scaling
from socp_margin.margin.weight_bounds import WIDE, Ceiling, ceiling_of


def solve_mixed(problem: MarginProblem, calls: Calls) -> Solution:
    """Solve the mixed-integer program, and check the classifier that its point rounds to."""
    tol = calls.program_tol
    best = retry(
        (_solve_under(ceiling, problem, calls, tol) for ceiling in _ceilings(problem)),
        accept=lambda solution: solution.status != Status.UNVERIFIED,
        merit=lambda solution: solution.certificate.lower,
    )
    return calls.with_totals(best)


def _ceilings(problem: MarginProblem) -> Iterator[Ceiling | None]:
    """The bounds on t to try. One that is not proved may be what leaves no feasible point."""
    if problem.conditions.max_features is None:
        yield None
        return
    ceiling = ceiling_of(problem.classes, problem.kappas, problem.conditions)
    yield ceiling
    if not ceiling.proved:
        yield ceiling._replace(unit=WIDE * ceiling.unit)


def _solve_under(
    ceiling: Ceiling | None, problem: MarginProblem, calls: Calls, tol: float
) -> Solution:
    classes, kappas, conditions = problem.classes, problem.kappas, problem.conditions
    scaling = _scaling(problem, ceiling)
    program = formulate(classes, kappas, conditions, centred=True, ceiling=ceiling)
    answer = solve_program(scaling.apply(program), calls, tol)
    bound = None if answer.bound is None else answer.bound / scaling.length
    if ceiling is not None and bound is not None:
        # The solver saw nothing above the ceiling, where no objective is less than the ceiling.
        bound = min(bound, ceiling.t)
    solution = Solution(
        problem=problem,
        status=answer.status,
        backend=answer.backend,
        solver_status=answer.solver_status,
        iterations=None,
        seconds=0.0,
        iterates=None,
        plane=None,
        claim=answer.claim,
        bound=bound,
    )
    if answer.status in (Status.INFEASIBLE, Status.UNVERIFIED):
        # A ray proves nothing about the problem if it may rest on the ceiling.
        has_ray = answer.status == Status.INFEASIBLE and ceiling is None
        if has_ray or _bodies_touch(problem, tol):
            return replace(solution, status=Status.INFEASIBLE, certificate=Certificate(upper=0.0))
        return replace(solution, status=Status.UNVERIFIED)
    if not answer.values:
        return solution

    values = _exact(problem, scaling.values(answer.values))
    if conditions.max_features and conditions.columns_used(values["w"]) > conditions.max_features:
        plane = None
    elif conditions.is_scale_free:
        plane = classes.plane_along(values["w"], kappas)
    else:
        plane = _plane_if_feasible(answer, scaling, values, classes.centre, tol)
    return _with_plane(solution, plane, values, tol)


def _scaling(problem: MarginProblem, ceiling: Ceiling | None) -> Scaling:
    """A unit for each feature. Whitening would fill in the rows that switch each weight off."""
    classes = problem.classes
    if ceiling is None:
        return Scaling.for_embedding(classes, problem.kappas, whiten=False)
    # A few features may need far larger weights than all of them would.
    length = 1 / ceiling.unit
    spreads = np.hypot(
        classes.positive.covariance.deviations, classes.negative.covariance.deviations
    )
    units = 1 / np.hypot(length, max(problem.kappas) * spreads)
    return Scaling(sparse.diags_array(units, format="csr"), length)


def _bodies_touch(problem: MarginProblem, tol: float) -> bool:
    """Whether the check finds a point in both classes' bodies, which rules out any classifier."""
    bodies = problem.classes.working.bodies(problem.kappas)
    no_duals = [None] * len(problem.kappas)
    return certify(bodies, RawResult(Termination.INFEASIBLE), no_duals, None, tol).touching


def _exact(problem: MarginProblem, found: dict[str, Any]) -> dict[str, Any]:
    """The values with the user's b, and with exact zeros, signs and whole numbers."""
    w, signs = found["w"], problem.conditions.signs
    b = found["b"] + w @ problem.classes.centre
    if signs is not None:
        w = np.where(w * signs < 0, 0.0, w)
    return problem.conditions.rounded({**found, "w": w, "b": b})


def _plane_if_feasible(
    answer: ProgramSolution, scaling: Scaling, values: dict[str, Any], centre: Array, tol: float
) -> Plane | None:
    """The plane with these very values, if the program that was solved still holds there."""
    w, b = values["w"], float(values["b"])
    form = StandardForm.of(answer.program)
    x = form.point({**answer.values, "w": w / scaling.matrix.diagonal(), "b": b - w @ centre})
    if x is None or Rounded(form, x, tol).errors.primal > tol:
        return None
    return Plane(frozen(w), b)


def _with_plane(
    solution: Solution, plane: Plane | None, values: dict[str, Any], tol: float
) -> Solution:
    """The solution with this classifier, and with only as much of the claim as it bears out."""
    problem, claim, bound = solution.problem, solution.claim, solution.bound
    conditions = problem.conditions
    certificate = Certificate()
    if plane is not None:
        objective = conditions.objective(plane.w)
        certificate = Certificate(
            lower=2 / objective,
            u=plane.w / norm(plane.w),
            values={name: values[name] for name in conditions.shown_variables},
        ).with_kernel_error(problem.classes, problem.kappas, plane)
    if certificate.u is None:
        unsettled = Status.LIMIT if claim == "limit" else Status.INACCURATE
        return replace(solution, status=unsettled, certificate=certificate)
    # A user's block may hold t above ‖w‖, and the solver's bound is then on another objective.
    if bound is not None and conditions.is_scale_free:
        if claim == "optimal" and abs(bound / objective - 1) > NOTICEABLE * tol:
            claim = "feasible"
        bound = None if bound > objective * (1 + NOTICEABLE * tol) else min(bound, objective)
    return replace(
        solution,
        status=Status.FEASIBLE,
        plane=plane,
        certificate=certificate,
        claim=claim,
        bound=bound,
    )
