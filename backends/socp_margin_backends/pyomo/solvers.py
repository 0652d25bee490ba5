"""What each of Pyomo's solvers calls our settings, and which form of a cone suits it."""

from dataclasses import dataclass, replace

from socp_margin_backends import clarabel_options
from socp_margin_backends.pyomo import plugin


@dataclass(frozen=True)
class Vocabulary:
    """One solver's names for things. A ``time_limit`` of "" means Pyomo's own ``timelimit``."""

    form: str = "squared"
    tolerances: tuple[str, ...] = ()
    finest: float = 0.0
    gap: str | None = None  # branch and bound never closes a gap of 0 on a cone
    max_iter: str | None = None
    time_limit: str | None = ""
    always: tuple[tuple[str, int], ...] = ()  # settings that every call gets
    duals: bool = False  # whether it can be asked for the ``dual`` suffix without harm
    package: str | None = None  # the distribution that installs it


_IPOPT = Vocabulary("sqrt", ("tol",), max_iter="max_iter", time_limit="max_cpu_time", duals=True)
_NONLINEAR = Vocabulary("sqrt")

# By the start of Pyomo's name for the solver, after any "appsi_".
_SOLVERS = {
    plugin.NAME: Vocabulary(
        tolerances=clarabel_options.TOLERANCES,
        max_iter=clarabel_options.MAX_ITER,
        time_limit=clarabel_options.TIME_LIMIT,
        package="clarabel",
    ),
    "scip_": Vocabulary(
        tolerances=("numerics/feastol",), finest=1e-8, gap="limits/gap", package="pyscipopt"
    ),
    "gurobi": Vocabulary(
        tolerances=("BarQCPConvTol", "BarConvTol", "FeasibilityTol"),
        finest=1e-9,
        max_iter="BarIterLimit",
        time_limit="TimeLimit",
        always=(("DualReductions", 0),),  # or it cannot tell infeasible from unbounded
        duals=True,
        package="gurobipy",
    ),
    "cplex": Vocabulary(
        tolerances=("barrier_qcpconvergetol", "barrier_convergetol"),
        finest=1e-12,
        max_iter="barrier_limits_iteration",
        time_limit="timelimit",
        duals=True,
        package="cplex",
    ),
    "mosek": Vocabulary(
        tolerances=tuple(f"dparam.intpnt_co_tol_{name}" for name in ("rel_gap", "pfeas", "dfeas")),
        max_iter="iparam.intpnt_max_iterations",
        time_limit="dparam.optimizer_max_time",
        package="mosek",
    ),
    "xpress": Vocabulary(
        tolerances=("bargapstop", "barprimalstop", "bardualstop"),
        max_iter="bariterlimit",
        time_limit="timelimit",
        package="xpress",
    ),
    "highs": Vocabulary(duals=True, package="highspy"),
    "ipopt": _IPOPT,
    "cyipopt": replace(_IPOPT, duals=False, package="cyipopt"),
    **dict.fromkeys(["bonmin", "conopt", "knitro", "loqo", "minos", "snopt"], _NONLINEAR),
}


def vocabulary_of(solver: str) -> Vocabulary:
    """The vocabulary of the solver that Pyomo knows by this name."""
    for start, vocabulary in _SOLVERS.items():
        if solver.removeprefix("appsi_").startswith(start):
            return vocabulary
    # Pyomo's older interfaces to libraries accept ``timelimit`` and ignore it.
    return Vocabulary(time_limit=None if solver.endswith(("_direct", "_persistent")) else "")
