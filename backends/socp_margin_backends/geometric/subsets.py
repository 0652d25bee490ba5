"""Run the search for the best columns, and write what it finds as a backend's result."""

import numpy as np

from socp_margin._util.linalg import norm
from socp_margin.conic import Options, Termination
from socp_margin.geometry.ellipsoids import Plane
from socp_margin.geometry.subsets.program import SubsetProgram, SubsetResult
from socp_margin.geometry.subsets.search import BranchAndBound

# Replaying the proof takes the rest of the user's time.
_SHARE_OF_TIME = 0.8


def search_subsets(program: SubsetProgram, options: Options) -> SubsetResult:
    """The best subset within the limits. An iteration is a node."""
    assert program.columns is not None
    pair = program.columns.pair
    limits = [limit for limit in (options.max_iter, program.max_nodes) if limit is not None]
    search = BranchAndBound(
        program.columns,
        # The rest of the tolerance is left for rounding in the check.
        gap=options.tol / 4,
        max_nodes=min(limits, default=None),
        time_limit=options.time_limit and _SHARE_OF_TIME * options.time_limit,
    )
    with program.progress(f"Choosing {program.columns.limit} columns") as advance:
        limit = search.run(advance, program.start)

    values = {}
    termination, words = Termination.INFEASIBLE, "the ellipsoids meet in every subset"
    if search.u is not None:
        w, b = Plane.along(search.u, search.margin, pair.d / 2, norm(pair.first.project(search.u)))
        values = {"t": np.array([2 / search.margin]), "w": w, "b": np.array([b])}
        termination, words = Termination.CONVERGED, "converged"
    return SubsetResult(
        Termination.LIMIT if limit else termination,
        values,
        solver_status=limit or words,
        iterations=search.budget.iterations,
        solver_seconds=search.budget.seconds,
        proof=search.proof,
    )
