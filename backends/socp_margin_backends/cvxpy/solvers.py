"""What differs between CVXPY's solvers: the names of their settings, and how they report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from socp_margin_backends import clarabel_options


@dataclass(frozen=True)
class Solver:
    """One solver's vocabulary. A solver that is not listed gets the defaults."""

    package: str | None = None
    tolerances: tuple[str, ...] = ()
    max_iter: str | None = None
    time_limit: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # The solver's own status, from its raw output, and the words in it that mean a limit.
    words: Callable[[Any], str] | None = None
    limits: tuple[str, ...] = ()
    # The point and multipliers in that output. CVXPY itself drops them when they are rays.
    vectors: Callable[[Any], tuple[Any, Any]] | None = None
    # Interior-point methods cope with moderately bad scaling by themselves.
    interior_point: bool = False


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
    "CVXOPT": Solver(package="cvxopt", max_iter="max_iters"),
}
