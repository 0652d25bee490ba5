"""SCIP, for programs with integer variables and cones."""

import time
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pyscipopt

from socp_margin._util.types import Array, Matrix
from socp_margin.conic import Backend, ConicProgram, Options, RawResult, Termination
from socp_margin.conic.backend import DEFAULT_TOL
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.standard import StandardForm
from socp_margin.errors import InputError
from socp_margin_backends import integer_solvers
from socp_margin_backends.quiet import quiet_library

_CLAIMS = {
    "optimal": Termination.CONVERGED,
    "gaplimit": Termination.CONVERGED,
    "infeasible": Termination.INFEASIBLE,
    "unbounded": Termination.UNBOUNDED,
}


class ScipBackend(Backend):
    """SCIP as a backend. Its iterations are the nodes of its search, and it gives no duals."""

    takes = frozenset({Capability.INTEGERS, Capability.SQUARES})
    packages = ("pyscipopt",)

    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        started = time.perf_counter()
        form = StandardForm.of(program)
        model, x = _run(form, options, started)
        status = model.getStatus()
        claim = _claim(status)
        if status == "inforunbd":
            left = integer_solvers.with_time_left(options, started)
            claim = integer_solvers.infeasible_or_unbounded(self, program, left)
        values, bound = {}, None
        if status != "inforunbd" and claim in (Termination.CONVERGED, Termination.LIMIT):
            if model.getNSols():
                best = model.getBestSol()
                values = form.values(np.array([best[entry] for entry in x]))
            if not model.isInfinity(abs(model.getDualbound())):
                bound = model.getDualbound()
        return RawResult(
            termination=claim,
            values=values,
            solver_status=status,
            iterations=model.getNTotalNodes(),
            solver_seconds=model.getSolvingTime(),
            bound=bound,
        )


def _claim(status: str) -> Termination:
    return _CLAIMS.get(status, Termination.LIMIT if "limit" in status else Termination.FAILED)


def _run(form: StandardForm, options: Options, started: float) -> tuple[Any, list[Any]]:
    """SCIP's model after it has run on the form, and its variable for each entry of x."""
    model = pyscipopt.Model()
    verbose = bool(options.extra.get("verbose"))
    model.hideOutput(not verbose)
    # SCIP is quicker on squared cones, but near a tip those hold to only half the digits. So a
    # tighter tolerance, as in a retry, gets square roots.
    x = _write(model, form, roots=options.tol < DEFAULT_TOL)
    for name, value in _settings(integer_solvers.with_time_left(options, started)).items():
        try:
            model.setParam(name, value)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"SCIP rejected the option {name}={value!r}. Check its name and value in SCIP's "
                "list of parameters."
            ) from error
    # SCIP's simplex solver writes notes on its tolerances, whatever SCIP has been told.
    with quiet_library(unless=verbose):
        model.optimize()
    # SCIP catches Ctrl-C to stop its search, and the user's program must stop too.
    if model.getStatus() == "userinterrupt":
        raise KeyboardInterrupt
    return model, x


def _write(model: Any, form: StandardForm, *, roots: bool) -> list[Any]:
    x = [
        model.addVar(vtype="I" if whole else "C", lb=None, obj=cost)
        for whole, cost in zip(form.integers.tolist(), form.c.tolist(), strict=True)
    ]
    model.addObjoffset(form.offset)
    rows, cones = _rows(form.G, form.h, x), form.cones
    for i, row in enumerate(rows[: cones.linear]):
        model.addCons(row == 0 if i < cones.zero else row >= 0)
    for start, size in zip(cones.heads, cones.sizes, strict=True):
        head, *tail = _variables_for(model, rows[start : start + size])
        model.chgVarLb(head, 0.0)
        squares = _sum_of_squares(tail)
        model.addCons(pyscipopt.sqrt(squares) <= head if roots else squares <= head * head)
    if form.has_squares:
        entries = _variables_for(model, _rows(form.F, form.f, x))
        model.addCons(_sum_of_squares(entries) <= model.addVar(obj=1.0))
    return x


def _rows(G: Matrix, h: Array, x: list[Any]) -> list[Any]:
    terms = [value * x[j] for value, j in zip(G.data.tolist(), G.indices.tolist(), strict=True)]
    return [
        pyscipopt.quicksum(terms[start:stop]) + constant
        for (start, stop), constant in zip(pairwise(G.indptr), h.tolist(), strict=True)
    ]


def _variables_for(model: Any, rows: list[Any]) -> list[Any]:
    """A variable equal to each row, since SCIP recognises cones best in squares of variables."""
    variables = [model.addVar(lb=None) for _ in rows]
    for variable, row in zip(variables, rows, strict=True):
        model.addCons(variable == row)
    return variables


def _sum_of_squares(entries: Iterable[Any]) -> Any:
    return pyscipopt.quicksum(entry * entry for entry in entries)


def _settings(options: Options) -> dict[str, Any]:
    """The options under SCIP's names. The user's own take precedence."""
    settings: dict[str, Any] = {
        "numerics/feastol": max(options.inner_tol, integer_solvers.FINEST_TOL),
        "limits/gap": options.tol,
    }
    if options.max_iter is not None:
        settings["limits/totalnodes"] = options.max_iter
    if options.time_limit is not None:
        settings["limits/time"] = options.time_limit
    return settings | {name: value for name, value in options.extra.items() if name != "verbose"}
