"""What differs between CVXPY's solvers: the names of their settings, and how they report."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

import numpy as np

from socp_margin.conic.backend import Options, limit_settings
from socp_margin_backends import clarabel_options, integer_solvers
from socp_margin_backends.matrices import Matrices


@dataclass(frozen=True)
class Solver:
    """How one solver names its settings and reports. A solver that is not listed gets the defaults.

    Attributes
    ----------
    package
        The distribution that installs it.
    tolerances, max_iter, time_limit
        Its names for these settings, where it has them.
    gap
        Its name for the relative gap at which a search over integers ends.
    finest_tol
        The least tolerance that it accepts, or can still meet.
    group
        The keyword under which CVXPY takes those settings, if it does not take them one by one.
    defaults
        Further settings, which the user's own override.
    read_status
        Gives the solver's own status from its raw output.
    read_log
        Gives its status and iterations from what it prints, if CVXPY passes on neither.
    arguments
        Gives what CVXPY's interface to it takes, so that CVXPY need not compile the matrices.
        It needs ``read_vectors``.
    read_vectors
        Gives the point and multipliers from its raw output. CVXPY drops them when they are rays.
    read_bound
        Gives the bound on the objective from the raw output of a search over integers.
    limit_statuses
        Phrases in its status that mean that it reached a limit.
    inaccurate_statuses
        Statuses that mean that it stopped short of its tolerance, which CVXPY takes for a limit.
    duals
        When the multipliers that CVXPY passes on are those of the cone program. A solver that
        squares its cones has none for a cone whose tip is the optimum, and gives other numbers.
    squares
        Whether it takes a quadratic objective beside cones.
    noisy
        Whether it writes to standard error although it was told to be silent.
    interior_point
        Whether it is an interior-point method that copes with moderately bad scaling by itself.
    """

    package: str | None = None
    tolerances: tuple[str, ...] = ()
    max_iter: str | None = None
    time_limit: str | None = None
    gap: str | None = None
    finest_tol: float = 0.0
    group: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    read_status: Callable[[Any], str] | None = None
    read_log: Callable[[str], tuple[str, int | None]] | None = None
    arguments: Callable[[Matrices], dict[str, Any]] | None = None
    read_vectors: Callable[[Any], tuple[Any, Any]] | None = None
    read_bound: Callable[[Any], float] | None = None
    limit_statuses: tuple[str, ...] = ()
    inaccurate_statuses: tuple[str, ...] = ()
    duals: Literal["always", "off the tip", "never"] = "always"
    squares: bool = False
    noisy: bool = False
    interior_point: bool = False

    def settings(self, name: str, options: Options, *, integers: bool = False) -> dict[str, Any]:
        """The options as CVXPY's keywords for this solver. The user's own come last, and win."""
        ours = {
            **dict.fromkeys(self.tolerances, max(options.inner_tol, self.finest_tol)),
            **({self.gap: options.tol} if integers and self.gap else {}),
            **limit_settings(options, name, self.max_iter, self.time_limit),
        }
        if self.group is None:
            return {**self.defaults, **ours, **options.extra}
        grouped = {**ours, **options.extra.get(self.group, {})}
        return {**self.defaults, **options.extra, self.group: grouped}


def _in_one_matrix(matrices: Matrices) -> dict[str, Any]:
    arguments = {"c": matrices.c.copy(), "A": matrices.A, "b": matrices.h.copy()}
    return {**arguments, "P": matrices.P} if matrices.curvature is not None else arguments


def _equalities_apart(matrices: Matrices) -> dict[str, Any]:
    # ECOS scales its arguments in place, so it is given copies.
    A, h, zero = matrices.A, matrices.h.copy(), matrices.cones.zero
    equalities = {"A": A[:zero], "b": h[:zero]} if zero else {"A": None, "b": None}
    return {"c": matrices.c.copy(), "G": A[zero:], "h": h[zero:], **equalities}


def _gurobi_status(output: Any) -> str:
    codes = import_module("gurobipy").GRB.Status
    names = (name for name in dir(codes) if getattr(codes, name) == output["model"].Status)
    return next(names, "UNKNOWN")


def _scip_bound(output: Any) -> float:
    bound = float(output["model"].getDualbound())
    return np.nan if output["model"].isInfinity(abs(bound)) else bound


def _cvxopt_log(text: str) -> tuple[str, int | None]:
    steps = re.findall(r"^ *(\d+):", text, re.MULTILINE)
    endings = re.findall(r"^((?:Optimal|Certificate|Terminated).*)\.$", text, re.MULTILINE)
    status = endings[-1] if endings else ""
    iterations = int(steps[-1]) if steps else None
    return status, iterations


SOLVERS = {
    "CLARABEL": Solver(
        package="clarabel",
        tolerances=clarabel_options.TOLERANCES,
        max_iter=clarabel_options.MAX_ITER,
        time_limit=clarabel_options.TIME_LIMIT,
        read_status=lambda output: str(output.status),
        limit_statuses=("MaxIterations", "MaxTime"),
        arguments=_in_one_matrix,
        read_vectors=lambda output: (output.x, output.z),
        squares=True,
        interior_point=True,
    ),
    "ECOS": Solver(
        package="ecos",
        tolerances=("abstol", "reltol", "feastol"),
        max_iter="max_iters",
        read_status=lambda output: str(output["info"]["infostring"]),
        limit_statuses=("Maximum number of iterations",),
        arguments=_equalities_apart,
        read_vectors=lambda output: (output["x"], np.concatenate([output["y"], output["z"]])),
        interior_point=True,
    ),
    "SCS": Solver(
        package="scs",
        tolerances=("eps_abs", "eps_rel"),
        max_iter="max_iters",
        time_limit="time_limit_secs",
        defaults={"max_iters": 50_000},
        read_status=lambda output: str(output["info"]["status"]),
        limit_statuses=("reached max_iters", "reached time_limit"),
        arguments=_in_one_matrix,
        read_vectors=lambda output: (output["x"], output["y"]),
        squares=True,
    ),
    "CVXOPT": Solver(
        package="cvxopt",
        tolerances=("abstol", "reltol", "feastol"),
        max_iter="max_iters",
        finest_tol=1e-8,
        read_log=_cvxopt_log,
    ),
    "QOCO": Solver(
        package="qoco",
        tolerances=("abstol", "reltol"),
        max_iter="max_iters",
        read_status=lambda output: str(output.status),
        limit_statuses=("MAX_ITER",),
        squares=True,
    ),
    "GUROBI": Solver(
        package="gurobipy",
        tolerances=("BarQCPConvTol", "BarConvTol", "FeasibilityTol", "OptimalityTol"),
        max_iter="BarIterLimit",
        time_limit="TimeLimit",
        gap="MIPGap",
        finest_tol=1e-9,
        defaults={"DualReductions": 0},  # Otherwise it cannot tell infeasible from unbounded.
        read_status=_gurobi_status,
        limit_statuses=("_LIMIT", "INTERRUPTED"),
        inaccurate_statuses=("SUBOPTIMAL",),
        duals="off the tip",
    ),
    "CPLEX": Solver(
        package="cplex",
        tolerances=("barrier.qcpconvergetol", "barrier.convergetol"),
        max_iter="barrier.limits.iteration",
        time_limit="timelimit",
        gap="mip.tolerances.mipgap",
        finest_tol=1e-9,
        group="cplex_params",
        defaults={"reoptimize": True},
        read_status=lambda output: str(output["model"].solution.get_status_string()),
        limit_statuses=("limit",),
    ),
    "SCIP": Solver(
        package="pyscipopt",
        tolerances=("numerics/feastol", "limits/gap"),
        time_limit="limits/time",
        gap="limits/gap",
        finest_tol=1e-9,
        read_status=lambda output: str(output["scip_status"]),
        read_bound=_scip_bound,
        limit_statuses=("timelimit", "nodelimit", "memlimit", "sollimit"),
        duals="never",
        noisy=True,
    ),
    "HIGHS": Solver(
        package="highspy",
        tolerances=integer_solvers.HIGHS_TOLERANCES,
        time_limit="time_limit",
        gap="mip_rel_gap",
        finest_tol=integer_solvers.FINEST_TOL,
        defaults={"mip_abs_gap": 0.0},
        read_status=lambda output: str(output["model_status"]),
        read_bound=lambda output: float(output["info"].mip_dual_bound),
        limit_statuses=integer_solvers.HIGHS_LIMITS,
    ),
    "MOSEK": Solver(
        tolerances=tuple(f"MSK_DPAR_INTPNT_CO_TOL_{x}" for x in ("PFEAS", "DFEAS", "REL_GAP")),
        max_iter="MSK_IPAR_INTPNT_MAX_ITERATIONS",
        time_limit="MSK_DPAR_OPTIMIZER_MAX_TIME",
        gap="MSK_DPAR_MIO_TOL_REL_GAP",
        finest_tol=1e-9,
        group="mosek_params",
    ),
    "COPT": Solver(package="coptpy"),
}
