"""Clarabel, called on a program's matrices with no modelling language in between."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import clarabel
import numpy as np

from socp_margin._util.types import Array
from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.rescaling import Rescaling
from socp_margin.conic.retrying import retry
from socp_margin.conic.standard import StandardForm
from socp_margin.errors import InputError
from socp_margin_backends import clarabel_options
from socp_margin_backends.matrices import Matrices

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

# These options mean something to CVXPY's interface to Clarabel, and nothing to Clarabel itself.
_CVXPY_OPTIONS = ("use_quad_obj", "accept_unknown")

_CLAIMS = {
    "Solved": Termination.CONVERGED,
    "PrimalInfeasible": Termination.INFEASIBLE,
    "DualInfeasible": Termination.UNBOUNDED,
    "MaxIterations": Termination.LIMIT,
    "MaxTime": Termination.LIMIT,
}


class ClarabelBackend(Backend):
    """Clarabel as a backend, through its own Python interface."""

    takes = frozenset({Capability.SQUARES})
    conditioning: Literal["never", "if needed", "always"] = "if needed"
    # CVXPY reads the models that this backend solves by default, so reports name it too.
    packages = ("cvxpy", "clarabel")

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        raw = self._solve(StandardForm.of(program), options)
        if raw.termination == Termination.INFEASIBLE:
            return replace(raw, values={})
        if raw.termination == Termination.UNBOUNDED:
            return replace(raw, duals={})
        return raw

    def _solve(self, form: StandardForm, options: Options) -> RawResult:
        """Clarabel's claim with both of its vectors, of which one means nothing beside a ray."""
        matrices = Matrices.of(form).padded()
        runs: list[Any] = []
        best = retry(
            self._attempts(matrices, options, runs),
            accept=lambda run: str(run.status) not in _BREAKDOWNS,
            merit=lambda run: (_claim(run) != Termination.FAILED, run is runs[-1]),
        )
        iterations = sum(run.iterations for run in runs)
        # At its limit, Clarabel reports the nearest thing to success that its last iterate allows.
        cut_short = iterations == options.max_iter and str(best.status) not in _CLAIMS
        x = np.array(best.x)
        with np.errstate(all="ignore"):
            duals = matrices.duals(best.z, x)
        return RawResult(
            termination=Termination.LIMIT if cut_short else _claim(best),
            values=matrices.values(x),
            solver_status=str(best.status),
            iterations=iterations,
            duals=duals,
            solver_seconds=sum(run.solve_time for run in runs),
        )

    def _attempts(self, matrices: Matrices, options: Options, runs: list[Any]) -> Iterator[Any]:
        """Run as asked, and then with stronger regularisation. Each run is added to ``runs``."""
        first = self._run(matrices, _settings(options), options)
        runs.append(first)
        yield first
        if _REGULARISATION not in options.extra and first.iterations != options.max_iter:
            settings = _settings(options, first.iterations, first.solve_time)
            settings[_REGULARISATION] = _STRONGER_REGULARISATION
            runs.append(self._run(matrices, settings, options))
            yield runs[-1]

    def _run(self, matrices: Matrices, ours: dict[str, Any], options: Options) -> Any:
        """One run of Clarabel, which prints only if the user asks it to."""
        own = {name: value for name, value in options.extra.items() if name not in _CVXPY_OPTIONS}
        settings = {**ours, **own, "verbose": bool(own.get("verbose"))}
        return _solver(matrices, settings, options).solve()


class DirectClarabel(ClarabelBackend):
    """Clarabel for the Pyomo plugin, which shows its log and steers it from one run to the next.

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
        self.conditioning = "always"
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
        values = {} if x is None else form.values(rescaling.point(x))
        duals = {} if z is None else form.duals(rescaling.multipliers(z))
        if form.has_squares and (slopes := form.slopes(raw.duals)) is not None:
            duals[form.squares_name] = rescaling.slopes(slopes)
        return replace(raw, values=values, duals=duals)

    def _solve(self, form: StandardForm, options: Options) -> RawResult:
        if form.segments and form.segments[-1].name == self._epigraph:
            epigraph = _Epigraph(form)
            raw = epigraph.restore(super()._solve(epigraph.as_squares, options))
        else:
            raw = super()._solve(form, options)
        self.ray = _rows_along_ray(form, raw)
        return raw

    def _run(self, matrices: Matrices, ours: dict[str, Any], options: Options) -> Any:
        solver = _solver(matrices, {**ours, **options.extra}, options)
        solver.print_to_buffer()
        solution = solver.solve()
        self.log += solver.get_print_buffer()
        return solution


def _solver(matrices: Matrices, chosen: dict[str, Any], options: Options) -> Any:
    """Clarabel, set up with the chosen settings. If it rejects one, that is one of the user's."""
    cones = [
        clarabel.ZeroConeT(matrices.cones.zero),
        clarabel.NonnegativeConeT(matrices.cones.nonnegative),
        *map(clarabel.SecondOrderConeT, matrices.cones.sizes.tolist()),
    ]
    P, A = matrices.P, matrices.A
    settings = clarabel.DefaultSettings()
    try:
        for name, value in chosen.items():
            setattr(settings, name, value)
        return clarabel.DefaultSolver(P, matrices.c, A, matrices.h, cones, settings)
    except Exception as error:  # Clarabel raises a bare Exception for a bad value.
        if not options.extra:
            raise
        raise InputError(
            f"Clarabel rejected the options {dict(options.extra)}: {error}. Check their names "
            "and values in Clarabel's documentation."
        ) from error


def _claim(run: Any) -> Termination:
    return _CLAIMS.get(str(run.status).removeprefix("Almost"), Termination.FAILED)


def _settings(options: Options, iterations: int = 0, seconds: float = 0.0) -> dict[str, Any]:
    """The tolerances, and what is left of the limits after so many iterations and seconds."""
    settings: dict[str, Any] = dict.fromkeys(clarabel_options.TOLERANCES, options.inner_tol)
    if options.max_iter is not None:
        settings[clarabel_options.MAX_ITER] = options.max_iter - iterations
    if options.time_limit is not None:
        settings[clarabel_options.TIME_LIMIT] = max(options.time_limit - seconds, 0.0)
    return settings


def _rows_along_ray(form: StandardForm, raw: RawResult) -> Array | None:
    if raw.termination == Termination.UNBOUNDED and (x := form.point(raw.values)) is not None:
        return np.asarray(form.G @ x)
    if raw.termination == Termination.INFEASIBLE and (z := form.multipliers(raw.duals)) is not None:
        # Complementary points of a cone have opposite tails.
        return z - 2 * form.cones.tails(z)
    return None


def _in_units(form: StandardForm, units: Array) -> Rescaling:
    """Measure each variable in its unit, and each cone and the cost by the size of its terms."""
    terms = form.cones.largest(abs(form.G) @ units + np.abs(form.h))[form.cones.owners]
    cost = float(np.abs(form.c) @ units + np.square(abs(form.F) @ units + np.abs(form.f)).sum())
    return Rescaling(
        origin=np.zeros_like(units),
        columns=units,
        rows=1 / np.where(terms > 0, terms, 1.0),
        objective=1 / (cost or 1.0),
    )


class _Epigraph:
    """A form whose last cone and last variable t only bound squares in the objective.

    A quadratic objective fixes x to full accuracy, where a cone fixes only half its digits. The
    cone's rows are a·t + h₀, a·t + h₁ and r, which says that (h₀ − h₁)(2a·t + h₀ + h₁) ≥ ‖r‖².
    """

    def __init__(self, form: StandardForm) -> None:
        head = form.segments[-1].rows.start
        self._form = form
        self._head = head
        self._slope = form.G[head, -1]  # This is a.
        self._width = form.h[head] - form.h[head + 1]  # This is h₀ − h₁.
        self._weight = np.sqrt(form.c[-1] / (2 * self._slope * self._width))
        self.as_squares = replace(
            form,
            c=np.append(form.c[:-1], 0.0),
            G=form.G[:head],
            h=form.h[:head],
            segments=form.segments[:-1],
            F=self._weight * form.G[head + 2 :],
            f=self._weight * form.h[head + 2 :],
        )

    def restore(self, raw: RawResult) -> RawResult:
        """The form's own result, from that of ``as_squares``."""
        form, squares, claim = self._form, self.as_squares, raw.termination
        x, z, y = form.point(raw.values), squares.multipliers(raw.duals), squares.slopes(raw.duals)
        if x is None or z is None or y is None:
            return replace(raw, values={}, duals={})
        with np.errstate(all="ignore"):
            x, z = self._point(x, claim), self._multipliers(z, y, claim)
        return replace(raw, values=form.values(x), duals=form.duals(z))

    def _point(self, x: Array, claim: Termination) -> Array:
        """The point with the least t that the cone allows. Along a ray, t does not change."""
        form, head = self._form, self._head
        x = np.append(x[:-1], 0.0)
        if claim != Termination.UNBOUNDED:
            r = (form.G @ x + form.h)[head + 2 :]
            x[-1] = (r @ r / self._width - form.h[head] - form.h[head + 1]) / (2 * self._slope)
        return x

    def _multipliers(self, z: Array, slopes: Array, claim: Termination) -> Array:
        """The multipliers, with the cone's put back."""
        form = self._form
        if claim == Termination.INFEASIBLE or not form.c[-1]:
            return np.pad(z, (0, len(form.h) - len(z)))
        # Gᵀz = c fixes the sum of the two, and lying on the cone's boundary fixes their difference.
        tail = -self._weight * slopes
        total = form.c[-1] / self._slope
        difference = tail @ tail / total
        return np.concatenate([z, [(total + difference) / 2, (total - difference) / 2], tail])
