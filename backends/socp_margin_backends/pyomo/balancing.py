"""Solve a model with rotated cones ‖tail‖² ≤ p·q, rescaling p against q until the answer holds.

``socp_margin.conic.balancing`` does the like for any program, but it sees only the rows p + q and
p − q, in which rounding may have lost the smaller factor. It also leaves the check to judge
those rows. Here the model still has p and q, so each cone is written afresh and is checked in its
balanced form. That solves y ≥ x² at x = 1e8, where the general way gives out near 1e5.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from socp_margin._util.types import Array
from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.calling import Calls
from socp_margin.conic.check import errors_of
from socp_margin.conic.rescaling import Rescaling
from socp_margin.conic.retrying import retry
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import WITH_A_FEASIBLE_POINT, Status
from socp_margin_backends.pyomo.reader.formulation import Formulation

# A rotated cone is balanced again if it is off by more than these factors. A verified answer is
# doubted only when it is far off, while an unverified one has nothing to lose.
_IMBALANCE_IF_VERIFIED = 30.0
_IMBALANCE_IF_UNVERIFIED = 3.0


class _Stage(NamedTuple):
    """One way to pose a model with rotated cones, and the most balances to try it under."""

    balances: int
    conditioning: Literal["never", "always"] = "never"
    in_units_of_point: bool = False


_STAGES = (
    _Stage(balances=2),
    _Stage(balances=3, in_units_of_point=True),
    _Stage(balances=2, conditioning="always"),
    _Stage(balances=3, in_units_of_point=True),
)
# A search over integers is too dear to repeat often, and its variables must keep their units.
_INTEGER_STAGES = (_Stage(balances=2, conditioning="always"),)


class _BalancedSolve(NamedTuple):
    """The solution under one balance. It is ``final`` if it is verified and was well balanced."""

    number: int
    solution: ProgramSolution
    verified: bool
    final: bool


class _RescaledBackend(Backend):
    """A wrapper that gives a backend the program in other units, and keeps any ray that it claims.

    Attributes
    ----------
    units
        While this is set, the backend sees each variable as a multiple of its unit.
    ray
        The values of each block's rows along the ray of the last answer, if it claimed one.
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.takes = backend.takes
        self.units: Mapping[str, Array] | None = None
        self.ray: Mapping[str, Array] = {}

    def unsupported(self, program: ConicProgram) -> str | None:
        return self.backend.unsupported(program)

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        form = StandardForm.of(program)
        if self.units is None:
            raw = self.backend.solve(program, options)
        else:
            # A variable that a rewrite has added keeps its own unit.
            units = form.point({**form.values(np.ones(len(form.c))), **self.units})
            rescaling = Rescaling.to_units(form, np.ones(len(form.c)) if units is None else units)
            raw = self.backend.solve(rescaling.apply(form).program(), options)
            raw = _restored(raw, form, rescaling)
        with np.errstate(all="ignore"):
            self.ray = _rows_along_ray(form, raw)
        return raw


def solve_balanced(formulation: Formulation, calls: Calls, tol: float) -> ProgramSolution:
    """The best answer over a few balances. Its ``program`` has the balance that it was found in."""

    def merit(attempt: _BalancedSolve) -> tuple[bool, bool, int]:
        # A later attempt wins a tie, because its cones are better balanced.
        return attempt.verified, is_feasible(attempt.solution, formulation, tol), attempt.number

    calls.backend = rescaled = _RescaledBackend(calls.backend)
    try:
        best = retry(
            _balanced_solves(formulation, rescaled, calls, tol),
            accept=lambda attempt: attempt.final,
            merit=merit,
            give_up=lambda _: calls.exhausted,
        )
    finally:
        calls.backend = rescaled.backend
    return calls.with_totals(best.solution)


def is_feasible(solution: ProgramSolution, formulation: Formulation, tol: float) -> bool:
    """Whether the answer, of any status, has a point that meets the constraints as written."""
    if (x := formulation.point(solution.values)) is None:
        return False
    errors = errors_of(StandardForm.of(solution.program), x, None, tol)
    return errors.primal <= tol and not formulation.broken(x, tol)


def _balanced_solves(
    formulation: Formulation, backend: _RescaledBackend, calls: Calls, tol: float
) -> Iterator[_BalancedSolve]:
    """Solve in each stage for as long as an answer suggests a better balance or better units."""
    numbers = itertools.count()
    latest = None  # This is the latest point that the backend gave.
    has_integers = formulation.program().has_integers
    for stage in _INTEGER_STAGES if has_integers else _STAGES:
        if stage.in_units_of_point and latest is None:
            continue
        backend.conditioning = stage.conditioning
        for _ in range(stage.balances):
            backend.units = None
            if stage.in_units_of_point and latest is not None:
                backend.units = formulation.units(latest)
            solution = solve_program(formulation.program(), calls, tol)
            if (x := formulation.point(solution.values)) is None:
                verified = solution.status == Status.INFEASIBLE
                again = not verified and formulation.rebalance_along(backend.ray)
            elif solution.status in WITH_A_FEASIBLE_POINT and not formulation.broken(x, tol):
                # In an unbalanced cone, large multipliers that cancel can hide an error.
                verified, latest = True, x
                rests_on_duals = not has_integers and solution.status != Status.UNBOUNDED
                again = rests_on_duals and formulation.rebalance(x, _IMBALANCE_IF_VERIFIED)
            else:
                verified, latest = False, x
                rebalanced = formulation.rebalance(x, _IMBALANCE_IF_UNVERIFIED)
                again = rebalanced or stage.in_units_of_point
            yield _BalancedSolve(next(numbers), solution, verified, final=verified and not again)
            if not again:
                break


def _restored(raw: RawResult, form: StandardForm, rescaling: Rescaling) -> RawResult:
    """A result in the form's own units. The origin has not moved, so a ray is like a point."""
    x, z, y = form.point(raw.values), form.multipliers(raw.duals), form.slopes(raw.duals)
    duals = {} if z is None else form.duals(rescaling.multipliers(z))
    if y is not None and form.has_squares:
        duals[form.squares_name] = rescaling.slopes(y)
    return replace(raw, values={} if x is None else form.values(rescaling.point(x)), duals=duals)


def _rows_along_ray(form: StandardForm, raw: RawResult) -> dict[str, Array]:
    if raw.termination == Termination.UNBOUNDED and (x := form.point(raw.values)) is not None:
        return form.duals(form.G @ x)
    if raw.termination == Termination.INFEASIBLE and (z := form.multipliers(raw.duals)) is not None:
        # Complementary points of a cone have opposite tails.
        return form.duals(z - 2 * form.cones.tails(z))
    return {}
