"""Clarabel, called on a program's matrices with no modelling language in between."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.rescaling import Rescaling
from socp_margin.conic.retrying import retry
from socp_margin.conic.standard import StandardForm
from socp_margin.errors import InputError
from socp_margin_backends import clarabel_options

# Clarabel can break down a step short of proving infeasibility. A second run with a hundred times
# its default regularisation often completes the proof.
_BREAKDOWNS = (
    "NumericalError",
    "InsufficientProgress",
    "AlmostPrimalInfeasible",
    "AlmostDualInfeasible",
)
_REGULARISATION = "static_regularization_constant"
_STRONGER_REGULARISATION = 1e-6

_CLAIMS = {
    "Solved": Termination.CONVERGED,
    "PrimalInfeasible": Termination.INFEASIBLE,
    "DualInfeasible": Termination.UNBOUNDED,
    "MaxIterations": Termination.LIMIT,
    "MaxTime": Termination.LIMIT,
}


class DirectClarabel(Backend):
    """Clarabel as a backend, through its own Python interface.

    Parameters
    ----------
    epigraph
        The name of a last cone that only bounds the objective's squares by the last variable.
        Where a program has that cone, Clarabel is given a quadratic objective instead.

    Attributes
    ----------
    log
        What Clarabel printed in all its runs.
    ray
        The values of the rows along the ray of its last answer, or None if it claimed no ray.
    units
        While this is set, Clarabel sees each variable as a multiple of its unit.
    """

    def __init__(self, epigraph: str | None = None) -> None:
        self._epigraph = epigraph
        self.log = ""
        self.ray: Array | None = None
        self.units: Array | None = None

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        form = StandardForm.of(program)
        if self.units is None:
            return self._solve(form, options)
        rescaling = _in_units(form, self.units)
        raw = self._solve(rescaling.apply(form), options)
        x, z = form.point(raw.values), form.multipliers(raw.duals)
        return replace(
            raw,
            values={} if x is None else form.values(rescaling.point(x)),
            duals={} if z is None else form.duals(rescaling.multipliers(z)),
        )

    def _solve(self, form: StandardForm, options: Options) -> RawResult:
        has_epigraph = bool(form.segments) and form.segments[-1].name == self._epigraph
        data = _QuadraticData(form) if has_epigraph else _ConicData(form)
        runs = retry(
            self._attempts(data, options),
            accept=lambda runs: str(runs[-1].status) not in _BREAKDOWNS,
        )
        last = runs[-1]
        claim = _CLAIMS.get(str(last.status).removeprefix("Almost"), Termination.FAILED)
        with np.errstate(all="ignore"):
            x, z = data.restore(np.array(last.x), np.array(last.z), claim)
            self.ray = _rows_along_ray(form, x, z, claim)
        return RawResult(
            termination=claim,
            values=form.values(x),
            solver_status=str(last.status),
            iterations=sum(run.iterations for run in runs),
            duals=form.duals(z),
            solver_seconds=sum(run.solve_time for run in runs),
        )

    def _attempts(self, data: "_ConicData", options: Options) -> Iterator[list[Any]]:
        """Run as asked, and then with stronger regularisation. Yields all the runs so far."""
        first = self._run(data, _settings(options), options)
        yield [first]
        if _REGULARISATION not in options.extra:
            settings = _settings(options, first.iterations, first.solve_time)
            settings[_REGULARISATION] = _STRONGER_REGULARISATION
            yield [first, self._run(data, settings, options)]

    def _run(self, data: "_ConicData", ours: dict[str, Any], options: Options) -> Any:
        """One run of Clarabel. The user's own options take precedence over our settings."""
        settings = clarabel.DefaultSettings()
        try:
            for name, value in {**ours, **options.extra}.items():
                setattr(settings, name, value)
            solver = clarabel.DefaultSolver(data.P, data.q, data.A, data.b, data.cones, settings)
        except Exception as error:  # Clarabel raises a bare Exception for a bad value.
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


def _settings(options: Options, iterations: int = 0, seconds: float = 0.0) -> dict[str, Any]:
    """The tolerances, and what is left of the limits after so many iterations and seconds."""
    settings: dict[str, Any] = dict.fromkeys(clarabel_options.TOLERANCES, options.inner_tol)
    if options.max_iter is not None:
        settings[clarabel_options.MAX_ITER] = options.max_iter - iterations
    if options.time_limit is not None:
        settings[clarabel_options.TIME_LIMIT] = max(options.time_limit - seconds, 0.0)
    return settings


def _rows_along_ray(form: StandardForm, x: Array, z: Array, claim: Termination) -> Array | None:
    if claim == Termination.UNBOUNDED:
        return np.asarray(form.G @ x)
    if claim == Termination.INFEASIBLE:
        # Complementary points of a cone have opposite tails.
        return z - 2 * form.cones.tails(z)
    return None


def _in_units(form: StandardForm, units: Array) -> Rescaling:
    """Measure each variable in its unit, and each cone and the cost by the size of its terms."""
    terms = form.cones.largest(abs(form.G) @ units + np.abs(form.h))[form.cones.owners]
    cost = float(np.abs(form.c) @ units)
    return Rescaling(
        origin=np.zeros_like(units),
        columns=units,
        rows=1 / np.where(terms > 0, terms, 1.0),
        objective=1 / (cost or 1.0),
    )


class _ConicData:
    """Clarabel's arguments: minimise xᵀPx/2 + qᵀx with b − Ax in the cones."""

    def __init__(self, form: StandardForm) -> None:
        n = len(form.c)
        self.P = sparse.csc_matrix((n, n))
        self.q = form.c
        self.A = sparse.csc_matrix(-form.G)
        self.b = form.h
        self.cones = [
            clarabel.ZeroConeT(form.cones.zero),
            clarabel.NonnegativeConeT(form.cones.nonnegative),
            *map(clarabel.SecondOrderConeT, form.cones.sizes.tolist()),
        ]

    def restore(self, x: Array, z: Array, claim: Termination) -> tuple[Array, Array]:
        """The program's point and multipliers, from Clarabel's."""
        return x, z


class _QuadraticData(_ConicData):
    """The arguments with the objective's epigraph put back into the objective.

    A quadratic objective fixes x to full accuracy, where a cone fixes only half its digits. The
    cone's rows are a·t + h₀, a·t + h₁ and r, which says that (h₀ − h₁)(2a·t + h₀ + h₁) ≥ ‖r‖².
    Variables for r take the place of t, so that no square is multiplied out.
    """

    def __init__(self, form: StandardForm) -> None:
        super().__init__(form)
        head = form.segments[-1].rows.start
        n_others = len(form.c) - 1  # These are the variables before t.
        n_squares = len(form.h) - head - 2
        self._form = form
        self._head = head
        self._slope = form.G[head, n_others]  # This is a.
        self._width = form.h[head] - form.h[head + 1]  # This is h₀ − h₁.

        costs = form.c[:n_others]
        curvature = form.c[-1] / (self._slope * self._width)
        # A small objective is scaled up, or its curvature would drown in Clarabel's regularisation.
        largest = max(curvature, np.abs(costs).max(initial=0.0))
        self._unit = min(largest, 1.0) or 1.0
        diagonal = np.repeat([0.0, curvature / self._unit], [n_others, n_squares])
        self.P = sparse.diags(diagonal, format="csc")
        self.q = np.pad(costs / self._unit, (0, n_squares))

        # The cone's first two rows go, and the others become equalities that define r.
        kept = np.delete(np.arange(len(form.h)), [head, head + 1])
        definitions = sparse.eye_array(len(kept), n_squares, k=-head)
        self.A = sparse.csc_matrix(sparse.hstack([-form.G[kept][:, :n_others], definitions]))
        self.b = form.h[kept]
        self.cones[-1] = clarabel.ZeroConeT(n_squares)

    def restore(self, x: Array, z: Array, claim: Termination) -> tuple[Array, Array]:
        return self._point(x, claim), self._multipliers(self._unit * z, claim)

    def _point(self, x: Array, claim: Termination) -> Array:
        """The point with the least t that the cone allows. Along a ray, t does not change."""
        form, head = self._form, self._head
        x = np.append(x[: len(form.c) - 1], 0.0)
        if claim != Termination.UNBOUNDED:
            r = (form.G @ x + form.h)[head + 2 :]
            x[-1] = (r @ r / self._width - form.h[head] - form.h[head + 1]) / (2 * self._slope)
        return x

    def _multipliers(self, z: Array, claim: Termination) -> Array:
        """The multipliers, with those of the cone's first two rows put back."""
        form, head = self._form, self._head
        if claim == Termination.INFEASIBLE or not form.c[-1]:
            return np.pad(z[:head], (0, len(form.h) - head))
        # Gᵀz = c fixes the sum of the two, and lying on the cone's boundary fixes their difference.
        total = form.c[-1] / self._slope
        difference = z[head:] @ z[head:] / total
        return np.insert(z, head, [(total + difference) / 2, (total - difference) / 2])
