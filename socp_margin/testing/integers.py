"""The further checks of a backend that takes integer variables.

The check of a solve cannot verify a claim or a bound, so here they are held to known answers.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from socp_margin.conic import Affine, Backend, Cone, ConicProgram, Linear, RawResult, Termination
from socp_margin.conic.calling import Calls, SolveArguments, UnsupportedError
from socp_margin.conic.registry import resolve
from socp_margin.conic.standard import StandardForm

# Solvers take a value as whole to within about this, and may stop at this relative gap.
_WHOLE_WITHIN = 1e-5
_LARGEST_GAP = 1e-4


def integer_programs() -> Iterator[tuple[str, ConicProgram, float]]:
    """Each program with its optimum, which rounding the relaxation's does not give."""
    binary = Linear("binary", Affine({"z": np.vstack([np.eye(4), -np.eye(4)])}, [0] * 4 + [1] * 4))
    room = Linear("room", Affine({"z": [-5.0, -7.0, -4.0, -5.0]}, 11.0))
    worth = Affine({"z": [10.0, 13.0, 7.0, 8.0]}, 100.0)
    knapsack = ConicProgram({"z": 4}, worth, [binary, room], maximise=True, integers={"z": True})
    yield "a knapsack", knapsack, 100 + 13 + 7
    # The retry that fixes the integers leaves a program without any.
    yield "a knapsack of fractions", replace(knapsack, integers={}), 100 + 10 + 13 * 6 / 7

    floors = Linear("floors", Affine({"x": np.eye(3)}, [3.7, -0.25, -1.2]))
    total = Affine({"x": np.ones(3)}, 10.0)
    mixed = ConicProgram({"x": 3}, total, [floors], integers={"x": [True, False, True]})
    yield "a mask, with a negative integer", mixed, 10 - 3 + 0.25 + 2

    odd = Linear("odd", Affine({"z": [2.0, 2.0, -2.0, 0.0]}, -1.0), equality=True)
    yield "an even sum that is odd", knapsack.with_blocks(odd).with_objective(worth), math.inf
    yield "whole steps without end", mixed.with_objective(Affine({"x": [-1.0, 0, 0]})), -math.inf

    disc = Cone("disc", Affine({}, 2.7), Affine({"z": np.eye(2)}))
    lattice = ConicProgram({"z": 2}, Affine({"z": [3.0, 4.0]}), [disc], integers={"z": True})
    yield "whole points in a disc", lattice, -3 - 4 * 2
    distance = Affine({"z": np.eye(2)}, [-1.6, -1.9])
    yield "the nearest of them", lattice.with_objective(Affine({}), squares=distance), 0.37


def integer_faults(name: str | Backend, tol: float) -> Iterator[str]:
    """What is wrong with the backend's answers. It may decline only cones and squares."""
    for case, program, optimum in integer_programs():
        calls = Calls(*resolve(name), SolveArguments())
        try:
            raw = calls.solve(program, tol / 2)
        except UnsupportedError as error:
            if StandardForm.of(program).is_linear:
                yield f"{case}: {error}"
            continue
        if fault := _fault(StandardForm.of(program), raw, optimum, tol):
            yield f"{case}: {fault}"


def _fault(form: StandardForm, raw: RawResult, optimum: float, tol: float) -> str | None:
    claims = {math.inf: Termination.INFEASIBLE, -math.inf: Termination.UNBOUNDED}
    expected = claims.get(optimum, Termination.CONVERGED)
    if raw.termination != expected:
        return f"{raw.termination}, not {expected} ({raw.solver_status})"
    if not math.isfinite(optimum):
        return None
    if (x := form.point(raw.values)) is None:
        return "it gave no point"
    if np.abs(x - np.rint(x))[form.integers].max(initial=0.0) > _WHOLE_WITHIN:
        return f"the integers are {x[form.integers].round(6).tolist()}"
    x = np.where(form.integers, np.rint(x), x)
    error = abs(form.sense * form.objective_at(x) / optimum - 1)
    violation = form.cones.violations(form.G @ x + form.h).max()
    if not (error <= tol and violation <= tol):
        return f"objective off by {error:.0e}, constraints by {violation:.0e}"
    if (
        form.has_integers
        and raw.bound is not None
        and not abs(raw.bound / optimum - 1) <= _LARGEST_GAP
    ):
        return f"its bound is {raw.bound:.9g}, and the optimum {optimum:.9g}"
    return None
