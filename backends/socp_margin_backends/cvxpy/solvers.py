"""What differs between CVXPY's solvers: the names of their settings, and how they report."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

import numpy as np

from socp_margin.conic.backend import Options, limit_settings
from socp_margin_backends import clarabel_options


@dataclass(frozen=True)
class Solver:
    """One solver's vocabulary. A solver that is not listed gets the defaults."""

    package: str | None = None
    tolerances: tuple[str, ...] = ()
    max_iter: str | None = None
    time_limit: str | None = None
    # The least tolerance that it accepts, or can still meet.
    finest: float = 0.0
    # The keyword under which CVXPY takes those three, if it does not take them one by one.
    group: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # The solver's own status, from its raw output, and the words in it that mean a limit.
    words: Callable[[Any], str] | None = None
    limits: tuple[str, ...] = ()
    # The words that mean it stopped short of its tolerance, which CVXPY takes for a limit.
    nearly: tuple[str, ...] = ()
    # Its status and iterations from what it prints, if CVXPY passes on neither.
    log: Callable[[str], tuple[str, int | None]] | None = None
    # The point and multipliers in that output. CVXPY itself drops them when they are rays.
    vectors: Callable[[Any], tuple[Any, Any]] | None = None
    # Whether the multipliers that CVXPY passes on are those of the cone program. A solver that
    # squares its cones has none for a cone whose tip is the optimum, and gives other numbers.
    duals: Literal["always", "off the tip", "never"] = "always"
    # Interior-point methods cope with moderately bad scaling by themselves.
    interior_point: bool = False

    def settings(self, name: str, options: Options) -> dict[str, Any]:
        """The options as CVXPY's keywords for this solver. The user's own come last, and win."""
        ours = {
            **dict.fromkeys(self.tolerances, max(options.inner_tol, self.finest)),
            **limit_settings(options, name, self.max_iter, self.time_limit),
        }
        if self.group is None:
            return {**self.defaults, **ours, **options.extra}
        grouped = {**ours, **options.extra.get(self.group, {})}
        return {**self.defaults, **options.extra, self.group: grouped}


def _gurobi_words(output: Any) -> str:
    codes = import_module("gurobipy").GRB.Status
    names = (name for name in dir(codes) if getattr(codes, name) == output["model"].Status)
    return next(names, "UNKNOWN")


def _cvxopt_log(text: str) -> tuple[str, int | None]:
    steps = re.findall(r"^ *(\d+):", text, re.MULTILINE)
    endings = re.findall(r"^((?:Optimal|Certificate|Terminated).*)\.$", text, re.MULTILINE)
    return endings[-1] if endings else "", int(steps[-1]) if steps else None


SOLVERS = {
    "CLARABEL": Solver(
        package="clarabel",
        tolerances=clarabel_options.TOLERANCES,
        max_iter=clarabel_options.MAX_ITER,
        time_limit=clarabel_options.TIME_LIMIT,
        words=lambda output: str(output.status),
        limits=("MaxIterations", "MaxTime"),
        vectors=lambda output: (output.x, output.z),
        interior_point=True,
    ),
    "ECOS": Solver(
        package="ecos",
        tolerances=("abstol", "reltol", "feastol"),
        max_iter="max_iters",
        words=lambda output: str(output["info"]["infostring"]),
        limits=("Maximum number of iterations",),
        vectors=lambda output: (output["x"], np.concatenate([output["y"], output["z"]])),
        interior_point=True,
    ),
    "SCS": Solver(
        package="scs",
        tolerances=("eps_abs", "eps_rel"),
        max_iter="max_iters",
        time_limit="time_limit_secs",
        defaults={"max_iters": 50_000},
        words=lambda output: str(output["info"]["status"]),
        limits=("reached max_iters", "reached time_limit"),
        vectors=lambda output: (output["x"], output["y"]),
    ),
    "CVXOPT": Solver(
        package="cvxopt",
        tolerances=("abstol", "reltol", "feastol"),
        max_iter="max_iters",
        finest=1e-8,
        log=_cvxopt_log,
    ),
    "QOCO": Solver(
        package="qoco",
        tolerances=("abstol", "reltol"),
        max_iter="max_iters",
        words=lambda output: str(output.status),
        limits=("MAX_ITER",),
    ),
    "GUROBI": Solver(
        package="gurobipy",
        tolerances=("BarQCPConvTol", "BarConvTol", "FeasibilityTol", "OptimalityTol"),
        max_iter="BarIterLimit",
        time_limit="TimeLimit",
        finest=1e-9,
        defaults={"DualReductions": 0},  # to tell infeasible from unbounded
        words=_gurobi_words,
        limits=("_LIMIT", "INTERRUPTED"),
        nearly=("SUBOPTIMAL",),
        duals="off the tip",
    ),
    "CPLEX": Solver(
        package="cplex",
        tolerances=("barrier.qcpconvergetol", "barrier.convergetol"),
        max_iter="barrier.limits.iteration",
        time_limit="timelimit",
        finest=1e-9,
        group="cplex_params",
        defaults={"reoptimize": True},
        words=lambda output: str(output["model"].solution.get_status_string()),
        limits=("limit",),
    ),
    "SCIP": Solver(
        package="pyscipopt",
        tolerances=("numerics/feastol", "limits/gap"),
        time_limit="limits/time",
        finest=1e-9,
        words=lambda output: str(output["scip_status"]),
        limits=("timelimit", "nodelimit", "memlimit", "sollimit"),
        duals="never",
    ),
    "MOSEK": Solver(
        tolerances=tuple(f"MSK_DPAR_INTPNT_CO_TOL_{x}" for x in ("PFEAS", "DFEAS", "REL_GAP")),
        max_iter="MSK_IPAR_INTPNT_MAX_ITERATIONS",
        time_limit="MSK_DPAR_OPTIMIZER_MAX_TIME",
        finest=1e-9,
        group="mosek_params",
    ),
    "COPT": Solver(package="coptpy"),
}
