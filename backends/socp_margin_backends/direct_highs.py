"""HiGHS, for linear programs with or without integer variables."""

import time
from typing import Any

import highspy
import numpy as np

from socp_margin._util.types import Array
from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.standard import StandardForm
from socp_margin.errors import InputError
from socp_margin_backends import integer_solvers

_CLAIMS = {
    "kOptimal": Termination.CONVERGED,
    "kModelEmpty": Termination.CONVERGED,
    "kInfeasible": Termination.INFEASIBLE,
    "kUnbounded": Termination.UNBOUNDED,
    **dict.fromkeys(integer_solvers.HIGHS_LIMITS, Termination.LIMIT),
}


class HighsBackend(Backend):
    """HiGHS as a backend. With integers, its iterations are the nodes of its search."""

    takes = frozenset({Capability.INTEGERS})
    packages = ("highspy",)

    def unsupported(self, program: ConicProgram) -> str | None:
        return integer_solvers.why_not_linear(program)

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        started = time.perf_counter()
        form = StandardForm.of(program)
        highs = _run(form, options)
        status = highs.getModelStatus()
        claim = _CLAIMS.get(status.name, Termination.FAILED)
        if status.name == "kUnboundedOrInfeasible":
            left = integer_solvers.with_time_left(options, started)
            claim = integer_solvers.infeasible_or_unbounded(self, program, left)
        info = highs.getInfo()
        x, z = _vectors(highs, claim, is_continuous=not form.has_integers)
        steps = info.simplex_iteration_count + info.ipm_iteration_count
        has_bound = form.has_integers and claim in (Termination.CONVERGED, Termination.LIMIT)
        return RawResult(
            termination=claim,
            values={} if x is None else form.values(x),
            solver_status=highs.modelStatusToString(status),
            iterations=max(info.mip_node_count if form.has_integers else steps, 0),
            duals={} if z is None else form.duals(z),
            solver_seconds=highs.getRunTime(),
            bound=info.mip_dual_bound if has_bound and np.isfinite(info.mip_dual_bound) else None,
        )


def _run(form: StandardForm, options: Options) -> Any:
    """HiGHS, after it has run on the form."""
    highs = highspy.Highs()
    for name, value in _settings(form, options).items():
        if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
            raise InputError(
                f"HiGHS rejected the option {name}={value!r}. Check its name and value in HiGHS's "
                "documentation."
            )
    m, n = form.G.shape
    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = m, n
    lp.col_cost_, lp.offset_ = form.c, form.offset
    lp.col_lower_, lp.col_upper_ = np.full(n, -np.inf), np.full(n, np.inf)
    lp.row_lower_ = -form.h
    lp.row_upper_ = np.where(np.arange(m) < form.cones.zero, -form.h, np.inf)
    matrix = lp.a_matrix_
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.start_, matrix.index_, matrix.value_ = form.G.indptr, form.G.indices, form.G.data
    if form.has_integers:
        lp.integrality_ = [highspy.HighsVarType(int(whole)) for whole in form.integers]
    highs.passModel(lp)
    highs.run()
    return highs


def _settings(form: StandardForm, options: Options) -> dict[str, Any]:
    """The options under HiGHS's names. The user's own take precedence."""
    own = dict(options.extra)
    settings: dict[str, Any] = {"output_flag": bool(own.pop("verbose", False))}
    tolerance = max(options.inner_tol, integer_solvers.FINEST_TOL)
    settings |= dict.fromkeys(integer_solvers.HIGHS_TOLERANCES, tolerance)
    settings |= {"mip_rel_gap": options.tol, "mip_abs_gap": 0.0}
    if options.max_iter is not None:
        counts = ("simplex_iteration_limit", "ipm_iteration_limit")
        names = ("mip_max_nodes",) if form.has_integers else counts
        settings |= dict.fromkeys(names, options.max_iter)
    if options.time_limit is not None:
        settings["time_limit"] = float(options.time_limit)
    return settings | own


def _vectors(
    highs: Any, claim: Termination, *, is_continuous: bool
) -> tuple[Array | None, Array | None]:
    """The point and the multipliers, or the ray that stands in for one of them."""
    if claim == Termination.INFEASIBLE:
        return None, _ray(*highs.getDualRay()) if is_continuous else None
    if claim == Termination.UNBOUNDED:
        return _ray(*highs.getPrimalRay()) if is_continuous else None, None
    solution = highs.getSolution()
    x = np.array(solution.col_value) if solution.value_valid else None
    return x, np.array(solution.row_dual) if solution.dual_valid and is_continuous else None


def _ray(_status: Any, found: bool, vector: Any) -> Array | None:
    return np.array(vector) if found else None
