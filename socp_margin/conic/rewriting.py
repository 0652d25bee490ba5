"""Rewrite a program so that it needs only the capabilities that a backend takes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array
from socp_margin.conic.backend import Backend, RawResult
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.standard import Segment, StandardForm
from socp_margin.conic.transform import scaled, unused_name

Point: TypeAlias = Mapping[str, Array]

# In the fit that guesses the squares' size, they count for this much beside a constraint. Any
# weight from 0.01 to 0.1 does as well, and few iterations do, as only the magnitude matters.
_SQUARES_WEIGHT = 0.1
_FIT_ITERATIONS = 200

_FOR_INTEGERS = "Use the backend 'auto', which takes HiGHS for a linear program and otherwise SCIP."


class Rewritten(NamedTuple):
    """An equivalent program, and the function that makes its result one of the original."""

    program: ConicProgram
    invert: Callable[[RawResult], RawResult]


def _unchanged(result: RawResult) -> RawResult:
    return result


def _as_minimisation(program: ConicProgram, near: Point | None) -> Rewritten:
    negated = program.with_objective(scaled(program.objective, -1.0), squares=program.squares)

    def invert(result: RawResult) -> RawResult:
        # Multipliers are defined for the minimisation in either sense, so they need no change.
        return result if result.bound is None else replace(result, bound=-result.bound)

    return Rewritten(negated, invert)


def squares_as_cone(program: ConicProgram, near: Point | None = None) -> Rewritten:
    """The program with a linear objective, and the same optimum, by a last variable and cone.

    The objective has s·t in place of ‖u‖², and the cone t + s ≥ ‖(t − s, 2u)‖ says that s·t ≥ ‖u‖².
    It loses digits as t and the number s part, so s is ‖u‖ at a point ``near`` the optimum, if one
    is known.
    """
    if not program.has_squares:
        return Rewritten(program, _unchanged)
    form = StandardForm.of(program)
    s = _balance(form, None if near is None else form.point(near))
    name, t = form.squares_name, unused_name("epigraph", {*form.variables, *program.block_names})
    cone = range(len(form.h), len(form.h) + 2 + len(form.f))
    linear = StandardForm(
        variables={**form.variables, t: None},
        c=np.append(form.c, s),
        offset=form.offset,
        G=sparse.block_array([[form.G, None], [None, np.ones((2, 1))], [2 * form.F, None]]),
        h=np.concatenate([form.h, [s, -s], 2 * form.f]),
        segments=[*form.segments, Segment(name, "cone", cone)],
        maximise=form.maximise,
        integers=np.append(form.integers, False),
    )

    def invert(result: RawResult) -> RawResult:
        # A ray needs only to lose its parts in t and the cone, which force the rest of them to 0.
        values = {variable: value for variable, value in result.values.items() if variable != t}
        duals = dict(result.duals)
        multipliers = np.ravel(duals.pop(name, ()))
        if len(multipliers) == len(cone):
            duals[name] = -2.0 * multipliers[2:]  # These are the slopes of the squares.
        return replace(result, values=values, duals=duals)

    return Rewritten(linear.program(), invert)


def point_with_large_squares(program: ConicProgram) -> Point | None:
    """A point at which to balance the squares' cone, if the constraints keep them above 1.

    An export has no solver to find one. So this is a least-squares fit of the equations, of the
    inequalities that 0 breaks, and of the squares themselves. Smaller squares are no guide, since
    the costs may still push them up.
    """
    from scipy.sparse.linalg import lsqr

    if program.squares is None:
        return None
    form = StandardForm.of(program)
    cones = form.cones
    linear = np.arange(cones.linear)
    lengths = np.sqrt((form.G[linear] ** 2).sum(axis=1))
    binding = linear[((linear < cones.zero) | (form.h[linear] < 0)) & (lengths > 0)]
    longest = np.sqrt((form.F**2).sum(axis=1).max(initial=0.0)) or 1.0
    weights = np.append(1 / lengths[binding], np.full(len(form.f), _SQUARES_WEIGHT / longest))
    matrix = sparse.diags_array(weights) @ sparse.vstack([form.G[binding], form.F])
    x = lsqr(matrix, -weights * np.append(form.h[binding], form.f), iter_lim=_FIT_ITERATIONS)[0]
    return form.values(x) if norm(form.F @ x + form.f) > 1 else None


def _balance(form: StandardForm, x: Array | None) -> float:
    """‖Fx + f‖, unless it says nothing: squares that vanish fit a cone of any width."""
    length = 0.0 if x is None else norm(form.F @ x + form.f)
    return length if 0 < length < np.inf else 1.0


# These are applied in order. A backend that lacks any other capability declines the program.
_REWRITES: dict[Capability, Callable[[ConicProgram, Point | None], Rewritten]] = {
    Capability.MAXIMISATION: _as_minimisation,
    Capability.SQUARES: squares_as_cone,
}


def rewrite_for(backend: Backend, program: ConicProgram, near: Point | None = None) -> Rewritten:
    """The program without each capability that the backend lacks and a rewrite can remove.

    A rewrite may be better scaled if it is given a point ``near`` the optimum.
    """
    inverses = []
    for capability, rewrite in _REWRITES.items():
        if capability in program.needs and capability not in backend.takes:
            program, inverse = rewrite(program, near)
            inverses.append(inverse)

    def invert(result: RawResult) -> RawResult:
        for inverse in reversed(inverses):
            result = inverse(result)
        return result

    return Rewritten(program, invert)


def why_declined(backend: Backend, program: ConicProgram) -> str | None:
    """Why the backend cannot solve a program that is already rewritten, or None if it can."""
    if lacking := program.needs - backend.takes:
        names = " or ".join(sorted(capability.value for capability in lacking))
        remedy = _FOR_INTEGERS if Capability.INTEGERS in lacking else "Use another backend."
        return f"it does not take {names}. {remedy}"
    return backend.unsupported(program)
