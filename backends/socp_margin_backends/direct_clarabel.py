"""Clarabel, called on the program of a Pyomo model."""

from dataclasses import replace
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.rescaling import Rescaling
from socp_margin.conic.standard import StandardForm
from socp_margin.errors import InputError
from socp_margin_backends import clarabel_options
from socp_margin_backends.pyomo.reader.formulation import EPIGRAPH

_REGULARISATION = "static_regularization_constant"
_BREAKDOWNS = (
    "NumericalError",
    "InsufficientProgress",
    "AlmostPrimalInfeasible",
    "AlmostDualInfeasible",
)
_CLAIMS = {
    "Solved": Termination.CONVERGED,
    "PrimalInfeasible": Termination.INFEASIBLE,
    "DualInfeasible": Termination.UNBOUNDED,
    "MaxIterations": Termination.LIMIT,
    "MaxTime": Termination.LIMIT,
}


class Engine(Backend):
    """Clarabel as a backend that keeps its ``log``, and the rows' values along its last ``ray``.

    While ``sizes`` is set, Clarabel sees each variable as a multiple of its size.
    """

    def __init__(self) -> None:
        self.log = ""
        self.ray: Array | None = None
        self.sizes: Array | None = None

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        form = StandardForm.of(program)
        if self.sizes is None:
            return self._solve(form, options)
        rescaling = _in_units_of(self.sizes, form)
        raw = self._solve(rescaling.apply(form), options)
        x, z = form.point(raw.values), form.multipliers(raw.duals)
        return replace(
            raw,
            values={} if x is None else form.values(rescaling.point(x)),
            duals={} if z is None else form.duals(rescaling.multipliers(z)),
        )

    def _solve(self, form: StandardForm, options: Options) -> RawResult:
        squared = bool(form.segments) and form.segments[-1].name == EPIGRAPH
        data = _Quadratic(form) if squared else _Conic(form)
        runs = [self._run(data, options, [])]
        if str(runs[0].status) in _BREAKDOWNS and _REGULARISATION not in options.extra:
            # Clarabel can break down a step short of proving infeasibility. Regularising helps.
            runs.append(self._run(data, options, runs))
        words = str(runs[-1].status)
        claim = _CLAIMS.get(words.removeprefix("Almost"), Termination.FAILED)
        with np.errstate(all="ignore"):
            x, z = data.restore(np.array(runs[-1].x), np.array(runs[-1].z), claim)
            rays = {
                Termination.INFEASIBLE: z - 2 * form.cones.tails(z),
                Termination.UNBOUNDED: form.G @ x,
            }
        self.ray = rays.get(claim)
        return RawResult(
            claim,
            form.values(x),
            words,
            sum(run.iterations for run in runs),
            form.duals(z),
            solver_seconds=sum(run.solve_time for run in runs),
        )

    def _run(self, data: "_Conic", options: Options, earlier: list[Any]) -> Any:
        ours = dict.fromkeys(clarabel_options.TOLERANCES, options.inner_tol)
        if options.max_iter is not None:
            ours[clarabel_options.MAX_ITER] = options.max_iter - sum(r.iterations for r in earlier)
        if options.time_limit is not None:
            left = options.time_limit - sum(run.solve_time for run in earlier)
            ours[clarabel_options.TIME_LIMIT] = max(left, 0.0)
        if earlier:
            ours[_REGULARISATION] = 1e-6
        settings = clarabel.DefaultSettings()
        try:
            for name, value in {**ours, **options.extra}.items():
                setattr(settings, name, value)
            solver = clarabel.DefaultSolver(data.P, data.q, data.A, data.b, data.cones, settings)
        except Exception as error:  # a bad value raises a bare Exception
            if not options.extra:
                raise
            raise InputError(
                f"Clarabel rejected the options {dict(options.extra)}: {error}. Check their names "
                "and values in Clarabel's documentation."
            ) from error
        solver.print_to_buffer()
        solution = solver.solve()
        self.log += solver.get_print_buffer()
        return solution


def _in_units_of(sizes: Array, form: StandardForm) -> Rescaling:
    terms = form.cones.largest(abs(form.G) @ sizes + np.abs(form.h))[form.cones.owners]
    cost = float(np.abs(form.c) @ sizes)
    return Rescaling(0 * sizes, sizes, 1 / np.where(terms > 0, terms, 1.0), 1 / (cost or 1.0))


class _Conic:
    """Clarabel's arguments: minimise xᵀPx/2 + qᵀx with b − Ax in the cones."""

    def __init__(self, form: StandardForm) -> None:
        self.P, self.q = sparse.csc_matrix((len(form.c),) * 2), form.c
        self.A, self.b = sparse.csc_matrix(-form.G), form.h
        self.cones = [
            clarabel.ZeroConeT(form.cones.zero),
            clarabel.NonnegativeConeT(form.cones.nonnegative),
            *map(clarabel.SecondOrderConeT, form.cones.sizes.tolist()),
        ]

    def restore(self, x: Array, z: Array, claim: Termination) -> tuple[Array, Array]:
        """The program's point and multipliers, from Clarabel's."""
        return x, z


class _Quadratic(_Conic):
    """The arguments with the objective's epigraph put back into the objective.

    A quadratic objective fixes x to full accuracy, where a cone fixes only half its digits. The
    cone's rows are a·t + h₀, a·t + h₁ and r, which says that (h₀ − h₁)(2a·t + h₀ + h₁) ≥ ‖r‖².
    Variables for r take the place of t, so that no square is multiplied out.
    """

    def __init__(self, form: StandardForm) -> None:
        super().__init__(form)
        self._form, head = form, form.segments[-1].rows.start
        self._head, self._slope = head, form.G[head, len(form.c) - 1]
        self._width = form.h[head] - form.h[head + 1]
        kept = np.delete(np.arange(len(form.h)), [head, head + 1])
        n, k = len(form.c) - 1, len(kept) - head
        curvature = form.c[-1] / (self._slope * self._width)
        # A slight curvature would drown in Clarabel's regularisation.
        self._unit = min(max(curvature, np.abs(form.c[:n]).max(initial=0.0)), 1.0) or 1.0
        self.P = sparse.diags(np.repeat([0.0, curvature / self._unit], [n, k]), format="csc")
        self.q, self.b = np.pad(form.c[:n] / self._unit, (0, k)), form.h[kept]
        ties = sparse.eye_array(len(kept), k, k=-head)
        self.A = sparse.csc_matrix(sparse.hstack([-form.G[kept][:, :n], ties]))
        self.cones[-1] = clarabel.ZeroConeT(k)

    def restore(self, x: Array, z: Array, claim: Termination) -> tuple[Array, Array]:
        form, head = self._form, self._head
        x, z = np.append(x[: len(form.c) - 1], 0.0), self._unit * z
        if claim != Termination.UNBOUNDED:
            r = (form.G @ x + form.h)[head + 2 :]
            x[-1] = (r @ r / self._width - form.h[head] - form.h[head + 1]) / (2 * self._slope)
        if claim == Termination.INFEASIBLE or not form.c[-1]:
            return x, np.pad(z[:head], (0, len(form.h) - head))
        total = form.c[-1] / self._slope  # of the first two multipliers, as Gᵀz = c demands
        spread = z[head:] @ z[head:] / total
        return x, np.insert(z, head, [(total + spread) / 2, (total - spread) / 2])
