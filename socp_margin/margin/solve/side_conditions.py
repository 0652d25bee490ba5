"""Solve a problem with side conditions, whose answer only the general check can judge."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import frozen, norm
from socp_margin._util.types import Array
from socp_margin.conic import Affine, Cone, ConicProgram
from socp_margin.conic.calling import Calls
from socp_margin.conic.check import errors_of
from socp_margin.conic.retrying import retry
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import Status
from socp_margin.data.labels import Side
from socp_margin.geometry.ellipsoids import Plane
from socp_margin.margin.certificate import Certificate
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.margin.solve.scaling import Scaling

_SETTLED = (Status.OPTIMAL, Status.INFEASIBLE, Status.FEASIBLE)
# A weight may be a solver's noise if its share of all the weights' effect is this small. The
# largest threshold that costs nothing is used, and the last sets no weight to zero.
_NOISE_THRESHOLDS = (1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 0.0)
# Whitening fills in the blocks of signs and of the L1 norm, which is too slow with more features.
_LARGEST_WHITENED = 1000
# A margin below this share of the terms that it is summed from is only rounding.
_SMALLEST_MARGIN = 1e-12


def solve_constrained(problem: MarginProblem, calls: Calls) -> Solution:
    """Solve in a unit for each feature, and in whitened variables if that is not enough."""
    program = formulate(problem.classes, problem.kappas, problem.conditions, centred=True)
    program = _without_unused_norm(program)
    tol = calls.program_tol
    rounding = _Rounding(problem, program, tol)

    def run(scaling: Scaling) -> Solution:
        # Half of the tolerance is left for rounding the answer.
        answer = solve_program(scaling.apply(program), calls, tol / 2)
        return rounding.solution(answer, scaling)

    best = retry(
        map(run, scalings(problem, calls)),
        accept=lambda solution: solution.status in _SETTLED,
        merit=lambda solution: solution.certificate.lower,
        give_up=lambda solution: solution.status == Status.LIMIT,
    )
    return calls.with_totals(best)


def scalings(problem: MarginProblem, calls: Calls) -> Iterator[Scaling]:
    """The changes of variables to try, cheapest first."""
    if calls.backend.conditioning == "never":
        yield Scaling(sparse.eye_array(problem.n_features, format="csr"), length=1.0)
        return
    yield Scaling.for_embedding(problem.classes, problem.kappas, whiten=False)
    if problem.n_features <= _LARGEST_WHITENED:
        yield Scaling.for_embedding(problem.classes, problem.kappas, whiten=True)


def _without_unused_norm(program: ConicProgram) -> ConicProgram:
    """The program without t, if only the norm's cone uses it. A solver would let it drift away."""
    if program.objective.terms["t"].any():
        return program
    others = [block for block in program.blocks if block.name != "norm"]
    for block in others:
        parts = (block.head, block.tail) if isinstance(block, Cone) else (block.body,)
        if any("t" in part.terms for part in parts):
            return program
    variables = {name: size for name, size in program.variables.items() if name != "t"}
    return ConicProgram(variables, Affine({"abs_w": program.objective.terms["abs_w"]}), others)


class _Rounding:
    """Round a solver's point to a classifier with exact signs and zeros, and check it again.

    An interior-point method ends strictly inside the feasible set, so a weight that should be zero
    comes back tiny instead.
    """

    def __init__(self, problem: MarginProblem, centred: ConicProgram, tol: float) -> None:
        self._problem = problem
        self._classes = problem.classes
        self._conditions = problem.conditions
        self._centred = centred
        self._tol = tol

    def solution(self, answer: ProgramSolution, scaling: Scaling) -> Solution:
        """The problem's solution, from the answer to its scaled program."""
        certificate = Certificate(weights=self._weights(answer))
        plane = None
        values: dict[str, Any] = {}
        if answer.status == Status.INFEASIBLE:
            certificate = replace(certificate, upper=0.0)
        elif answer.values:
            values = scaling.values(answer.values)
            claimed = answer.objective / scaling.length
            plane = self._sparsest(values, claimed)
            if plane is not None:
                certificate = self._certified(certificate, answer, plane, claimed)
        added = {name: values[name] for name in self._conditions.variables if name in values}
        return Solution(
            problem=self._problem,
            status=self._status(answer.status, certificate),
            backend=answer.backend,
            solver_status=answer.solver_status,
            iterations=None,
            seconds=0.0,
            iterates=None,
            plane=None if certificate.u is None else plane,
            certificate=replace(certificate, values=added, duals=self._duals(answer, scaling)),
        )

    def _duals(self, answer: ProgramSolution, scaling: Scaling) -> dict[str, Array]:
        """The multipliers of the problem's own program, in which an unused norm has zeros."""
        if not _has_final_duals(answer):
            return {}
        duals = scaling.duals(answer.duals, is_ray=answer.status == Status.INFEASIBLE)
        return {"norm": np.zeros(1 + self._problem.n_features), **duals}

    def _status(self, claimed: Status, certificate: Certificate) -> Status:
        """The status that still holds after rounding."""
        if claimed == Status.UNBOUNDED:  # The objective is a norm, so this cannot be true.
            return Status.FAILED
        if claimed in (Status.OPTIMAL, Status.FEASIBLE) and certificate.u is None:
            return Status.INACCURATE
        if claimed == Status.OPTIMAL and certificate.gap > self._tol:
            return Status.INACCURATE
        return claimed

    def _sparsest(self, values: dict[str, Any], claimed: float) -> Plane | None:
        """The feasible plane with the most zeros among those that are as good as was claimed.

        If none is as good, it is the best of them.
        """
        w, signs = values["w"], self._conditions.signs
        # Only the L1 norm or a sign makes a weight exactly zero.
        may_vanish = np.full(len(w), self._conditions.l1_ratio > 0)
        if signs is not None:
            w = np.where(w * signs < 0, 0.0, w)
            may_vanish |= signs != 0
        shares = self._shares(w)
        planes = []
        for threshold in _NOISE_THRESHOLDS:
            rounded = np.where(may_vanish & (shares <= threshold), 0.0, w)
            plane = self._feasible(rounded, values)
            if plane is None:
                continue
            if self._objective(plane) <= claimed * (1 + self._tol / 4):
                return plane
            planes.append(plane)
        # A tie goes to the plane that was rounded least.
        return min(reversed(planes), key=self._objective, default=None)

    def _objective(self, plane: Plane) -> float:
        return self._conditions.objective(plane.w)

    def _shares(self, w: Array) -> Array:
        """Each weight's share of the scores or of the objective, whichever is larger.

        The weight of a feature in large units may matter only to the scores, and that of one in
        small units only to the objective.
        """
        classes = self._classes
        spreads = classes.positive.covariance.deviations + classes.negative.covariance.deviations
        effects = np.abs(w) * (np.abs(classes.d) + spreads)
        shares: Array = np.maximum(effects / (effects.sum() or 1.0), np.abs(w) / (norm(w) or 1.0))
        return shares

    def _feasible(self, w: Array, values: dict[str, Any]) -> Plane | None:
        """The plane with these weights, if it is feasible.

        Without blocks, w is scaled so that the margin is exact. A block might forbid that.
        """
        classes = self._classes
        if self._conditions.blocks:
            form = StandardForm.of(self._centred)
            x = form.point({**values, "w": w})
            if x is None or errors_of(form, x, None, self._tol).primal > self._tol:
                return None
            return Plane(frozen(w), float(values["b"] + w @ classes.centre))
        positive, negative = classes.reaches(w, self._problem.kappas)
        margin = float(w @ classes.d) - positive - negative
        if not margin > _SMALLEST_MARGIN * float(np.abs(w) @ np.abs(classes.d)):
            return None
        w = frozen(2 / margin * w + 0.0)  # Adding zero clears any −0.
        return Plane(w, float(w @ classes.centre) + (negative - positive) / margin)

    def _certified(
        self, certificate: Certificate, answer: ProgramSolution, plane: Plane, claimed: float
    ) -> Certificate:
        """Bounds on 2/objective, which is the margin if the objective is ‖w‖."""
        objective = self._objective(plane)
        upper = math.inf
        if answer.status == Status.OPTIMAL and answer.gap is not None:
            upper = 2 / (min(claimed, objective) * (1 - answer.gap))
        certificate = replace(
            certificate,
            lower=2 / objective,
            upper=upper,
            u=plane.w / norm(plane.w),
            offsets=self._offsets(answer),
        )
        return certificate.with_kernel_error(self._classes, self._problem.kappas, plane)

    def _weights(self, answer: ProgramSolution) -> tuple[float, ...] | None:
        """The members' multipliers, in units of half the objective. A ray has no unit."""
        if not _has_final_duals(answer):
            return None
        half = answer.objective / 2 if 0 < answer.objective < math.inf else 1.0
        return tuple(float(answer.duals[member.name][0]) / half for member in self._classes.members)

    def _offsets(self, answer: ProgramSolution) -> tuple[Array, Array] | None:
        """The point of each class's hull that its multipliers weigh, from the class's mean."""
        if not _has_final_duals(answer):
            return None
        classes = self._classes
        totals = np.zeros(len(Side))
        sums = np.zeros((len(Side), len(classes.d)))
        members = zip(classes.members, classes.centred_means, self._problem.kappas, strict=True)
        for member, mean, kappa in members:
            dual = answer.duals[member.name]
            head, tail = dual[0], dual[1:]
            totals[member.side] += head
            sums[member.side] += head * (classes.d / 2 - member.sign * mean)
            sums[member.side] -= kappa * (member.statistics.covariance.factor @ tail)
        if not totals.all():
            return None
        positive, negative = sums / totals[:, None]
        return positive, negative


def _has_final_duals(answer: ProgramSolution) -> bool:
    """Whether there are multipliers to use. Those of a solver stopped at a limit mean nothing."""
    return bool(answer.duals) and answer.status != Status.LIMIT
