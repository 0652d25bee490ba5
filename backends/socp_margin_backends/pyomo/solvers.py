"""What each of Pyomo's solvers calls our settings, and which form of a cone suits it."""

from dataclasses import dataclass, replace

from socp_margin_backends import clarabel_options, integer_solvers
from socp_margin_backends.pyomo import plugin

# This stands for the ``timelimit`` argument of Pyomo's ``solve``, where a solver has no option.
PYOMO_TIME_LIMIT = ""


@dataclass(frozen=True)
class SolverTraits:
    """One solver's names for our settings, and what else sets it apart.

    Attributes
    ----------
    form
        The form of a cone that suits it, ``"squared"`` or ``"sqrt"``.
    tolerances, finest_tolerance
        Its options for accuracy, and the least value to give them.
    gap
        Its option for the optimality gap. Branch and bound never closes a gap of 0 on a cone.
    integer_gap
        The same for a search over integers, where that option serves nothing else.
    max_iter, time_limit
        Its options for the limits, or None where it has none.
    fixed_settings
        The options that every call gets.
    gives_duals
        Whether it can be asked for the ``dual`` suffix without harm.
    integers
        Whether it keeps to integer domains. Some of the others silently relax them.
    linear
        Whether a program with integers must have no cones and no squares.
    package
        The distribution that installs it.
    without_cones
        Why it cannot be given cones, if that is so, and what to do.
    """

    form: str = "squared"
    tolerances: tuple[str, ...] = ()
    finest_tolerance: float = 0.0
    gap: str | None = None
    integer_gap: str | None = None
    max_iter: str | None = None
    time_limit: str | None = PYOMO_TIME_LIMIT
    fixed_settings: tuple[tuple[str, int], ...] = ()
    gives_duals: bool = False
    integers: bool = False
    linear: bool = False
    package: str | None = None
    without_cones: str | None = None


_IPOPT = SolverTraits(
    form="sqrt",
    tolerances=("tol",),
    max_iter="max_iter",
    time_limit="max_cpu_time",
    gives_duals=True,
)
_NONLINEAR = SolverTraits(form="sqrt")

# A key is the start of Pyomo's name for the solver, after any "appsi_".
_SOLVERS = {
    plugin.NAME: SolverTraits(
        tolerances=clarabel_options.TOLERANCES,
        max_iter=clarabel_options.MAX_ITER,
        time_limit=clarabel_options.TIME_LIMIT,
        package="clarabel",
    ),
    "scip_": SolverTraits(
        tolerances=("numerics/feastol",),
        finest_tolerance=1e-8,
        gap="limits/gap",
        integers=True,
        package="pyscipopt",
    ),
    "gurobi": SolverTraits(
        tolerances=("BarQCPConvTol", "BarConvTol", "FeasibilityTol"),
        finest_tolerance=1e-9,
        max_iter="BarIterLimit",
        time_limit="TimeLimit",
        # With dual reductions, it cannot tell infeasible from unbounded.
        fixed_settings=(("DualReductions", 0),),
        gives_duals=True,
        integers=True,
        integer_gap="MIPGap",
        package="gurobipy",
    ),
    "cplex": SolverTraits(
        tolerances=("barrier_qcpconvergetol", "barrier_convergetol"),
        finest_tolerance=1e-12,
        max_iter="barrier_limits_iteration",
        time_limit="timelimit",
        gives_duals=True,
        integers=True,
        integer_gap="mip_tolerances_mipgap",
        package="cplex",
    ),
    "mosek": SolverTraits(
        tolerances=tuple(f"dparam.intpnt_co_tol_{name}" for name in ("rel_gap", "pfeas", "dfeas")),
        max_iter="iparam.intpnt_max_iterations",
        time_limit="dparam.optimizer_max_time",
        integers=True,
        package="mosek",
        without_cones=(
            "Pyomo hands MOSEK the cones of a ConcreteModel as indefinite quadratics, which it "
            "refuses. Use the backend 'cvxpy:MOSEK', which hands it cones."
        ),
    ),
    "xpress": SolverTraits(
        tolerances=("bargapstop", "barprimalstop", "bardualstop"),
        max_iter="bariterlimit",
        time_limit="timelimit",
        integers=True,
        package="xpress",
    ),
    "scip": SolverTraits(integers=True),
    "highs": SolverTraits(
        tolerances=integer_solvers.HIGHS_TOLERANCES,
        finest_tolerance=integer_solvers.FINEST_TOL,
        integer_gap="mip_rel_gap",
        fixed_settings=(("mip_abs_gap", 0),),
        gives_duals=True,
        integers=True,
        linear=True,
        package="highspy",
    ),
    **dict.fromkeys(["cbc", "glpk"], SolverTraits(integers=True, linear=True)),
    **dict.fromkeys(["baron", "couenne"], SolverTraits(integers=True)),
    **dict.fromkeys(["bonmin", "knitro"], replace(_NONLINEAR, integers=True)),
    "ipopt": _IPOPT,
    "cyipopt": replace(_IPOPT, gives_duals=False, package="cyipopt"),
    **dict.fromkeys(["conopt", "loqo", "minos", "snopt"], _NONLINEAR),
}


def traits_of(solver: str) -> SolverTraits:
    """The traits of the solver that Pyomo knows by this name."""
    for start, traits in _SOLVERS.items():
        if solver.removeprefix("appsi_").startswith(start):
            return traits
    # Pyomo's older interfaces to libraries accept ``timelimit`` and ignore it.
    if solver.endswith(("_direct", "_persistent")):
        return SolverTraits(time_limit=None)
    return SolverTraits()
