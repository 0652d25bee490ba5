"""Solve a problem with side conditions, whose answer only the general check can judge."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import frozen, norm
from socp_margin._util.types import Array
from socp_margin.conic import Affine, ConicProgram
from socp_margin.conic.calling import Calls
from socp_margin.conic.check import errors_of
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import DEFAULT_TOL, solve_program
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status
from socp_margin.geometry.ellipsoids import Plane
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve.scaling import Scaling

_SETTLED = (Status.OPTIMAL, Status.INFEASIBLE, Status.FEASIBLE)
# A weight is a solver's noise if it moves the scores by less than such a share of what all do.
_NOISE = (1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 0.0)
_LARGEST_WHITENED = 1000  # features: whitening fills in the blocks of signs and of the L1 norm


def solve_constrained(problem: MarginProblem, calls: Calls) -> Solution:
    """Solve in a unit for each feature, and in whitened variables if that is not enough."""
    classes, kappas = problem.classes, problem.kappas
    program = _without_idle_norm(formulate(classes, kappas, problem.conditions, centred=True))
    tol = calls.arguments.tol or max(calls.backend.default_tol, DEFAULT_TOL)
    found: list[Solution] = []
    for whiten in (False, True)[: 1 + (problem.n_features <= _LARGEST_WHITENED)]:
        scaling = Scaling.for_embedding(classes, kappas, whiten=whiten)
        if calls.backend.conditioning == "never":
            scaling = Scaling(sparse.eye_array(problem.n_features, format="csr"), 1.0)
        # Half of the tolerance is left for tidying the answer.
        answer = solve_program(scaling.apply(program), calls, tol / 2)
        found.append(solution := _Tidier(problem, program, tol).solution(answer, scaling))
        if solution.status in (*_SETTLED, Status.LIMIT) or calls.backend.conditioning == "never":
            break
    best = min(found, key=lambda each: (each.status not in _SETTLED, -each.distance_bounds[0]))
    spent = {"iterations": calls.iterations, "seconds": calls.seconds}
    return replace(best, solver_seconds=calls.solver_seconds, **spent)  # type: ignore[arg-type]


def _without_idle_norm(program: ConicProgram) -> ConicProgram:
    """The program without t, if nothing presses on it. A solver would let it drift away."""
    others = [block for block in program.blocks if block.name != "norm"]
    parts = (getattr(block, key, None) for block in others for key in ("head", "tail", "body"))
    if program.objective.terms["t"].any() or any(part and "t" in part.terms for part in parts):
        return program
    variables = {name: size for name, size in program.variables.items() if name != "t"}
    return ConicProgram(variables, Affine({"abs_w": program.objective.terms["abs_w"]}), others)


class _Tidier:
    """A maker of classifiers with exact signs and zeros from a solver's points, and their judge."""

    def __init__(self, problem: MarginProblem, centred: ConicProgram, tol: float) -> None:
        self._problem, self._centred, self._tol = problem, centred, tol
        self._classes, self._conditions = problem.classes, problem.conditions

    def solution(self, answer: ProgramSolution, scaling: Scaling) -> Solution:
        """What the answer to the scaled program comes to."""
        status, plane, values = answer.status, None, {}
        certificate = Certificate(weights=self._weights(answer))
        if status == Status.INFEASIBLE:
            certificate = replace(certificate, upper=0.0)
        elif answer.values:
            values = scaling.values(answer.values)
            claimed = answer.objective / scaling.length
            if (plane := self._sparsest(values, claimed)) is not None:
                certificate = self._certified(certificate, answer, plane, claimed)
        if status in (Status.OPTIMAL, Status.FEASIBLE) and (
            certificate.u is None or (status == Status.OPTIMAL and certificate.gap > self._tol)
        ):
            status = Status.INACCURATE
        if status == Status.UNBOUNDED:  # the objective is a norm
            status = Status.FAILED
        own = {name: values[name] for name in self._conditions.variables if name in values}
        return Solution(
            self._problem,
            status,
            answer.backend,
            answer.solver_status,
            None,
            0.0,
            None,
            None if certificate.u is None else plane,
            replace(certificate, values=own),
        )

    def _sparsest(self, values: dict[str, Any], claimed: float) -> Plane | None:
        """The feasible plane with the most zeros among those that are as good as was claimed."""
        w, signs, classes = values["w"], self._conditions.signs, self._classes
        if signs is not None:
            w = np.where(w * signs < 0, 0.0, w)
        spreads = classes.positive.covariance.deviations + classes.negative.covariance.deviations
        # A weight in large units may matter to the scores, and one in small units to the objective.
        effects = np.abs(w) * (np.abs(classes.d) + spreads)
        shares = np.maximum(effects / (effects.sum() or 1.0), np.abs(w) / (norm(w) or 1.0))
        zeroable = np.full(len(w), self._conditions.l1_ratio > 0) | (
            0 if signs is None else signs != 0
        )
        planes = []
        for noise in _NOISE:
            plane = self._feasible(np.where(zeroable & (shares <= noise), 0.0, w), values)
            if plane is not None:
                planes.append((objective := self._conditions.objective(plane.w), noise, plane))
                if objective <= claimed * (1 + self._tol / 4):
                    return plane
        return min(planes)[-1] if planes else None

    def _feasible(self, w: Array, values: dict[str, Any]) -> Plane | None:
        """The plane with these weights, scaled to make the margin exact if there are no blocks."""
        classes, centre = self._classes, self._classes.centre
        if self._conditions.blocks:
            form = StandardForm.of(self._centred)
            x = form.point({**values, "w": w})
            if x is None or errors_of(form, x, None, self._tol).primal > self._tol:
                return None
            return Plane(frozen(w), float(values["b"] + w @ centre))
        first, second = classes.reaches(w, self._problem.kappas)
        margin = float(w @ classes.d) - first - second
        if not margin > 1e-12 * float(np.abs(w) @ np.abs(classes.d)):
            return None
        w = frozen(2 / margin * w + 0.0)
        return Plane(w, float(w @ centre) + (second - first) / margin)

    def _certified(
        self, certificate: Certificate, answer: ProgramSolution, plane: Plane, claimed: float
    ) -> Certificate:
        """Bounds on 2/objective, which is the margin if the objective is ‖w‖."""
        objective = self._conditions.objective(plane.w)
        upper = math.inf
        if answer.status == Status.OPTIMAL and answer.gap is not None:
            upper = 2 / (min(claimed, objective) * (1 - answer.gap))
        u, points = plane.w / norm(plane.w), self._offsets(answer)
        certificate = replace(certificate, lower=2 / objective, upper=upper, u=u, offsets=points)
        return certificate.as_predicted(self._classes, self._problem.kappas, plane)

    def _weights(self, answer: ProgramSolution) -> tuple[float, ...] | None:
        """The members' multipliers, in units of half the objective. A ray has no unit."""
        if not answer.duals or answer.status == Status.LIMIT:
            return None
        half = answer.objective / 2 if 0 < answer.objective < math.inf else 1.0
        return tuple(float(answer.duals[member.name][0]) / half for member in self._classes.members)

    def _offsets(self, answer: ProgramSolution) -> tuple[Array, Array] | None:
        """The point of each class's hull that its multipliers weigh, from the class's mean."""
        classes, totals = self._classes, np.zeros(2)
        sums = np.zeros((2, len(classes.d)))
        if not answer.duals or answer.status == Status.LIMIT:
            return None
        for member, mean, kappa in zip(
            classes.members, classes.centred_means, self._problem.kappas, strict=True
        ):
            head, tail = answer.duals[member.name][0], answer.duals[member.name][1:]
            totals[member.side] += head
            sums[member.side] += head * (classes.d / 2 - member.sign * mean)
            sums[member.side] -= kappa * (member.statistics.covariance.factor @ tail)
        return (sums[0] / totals[0], sums[1] / totals[1]) if totals.all() else None
