"""Rewrite a program so that it needs only the capabilities that a backend takes."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from socp_margin.conic.backend import Backend, RawResult
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.transform import scaled


class Rewritten(NamedTuple):
    """An equivalent program, and the function that makes its result one of the original."""

    program: ConicProgram
    invert: Callable[[RawResult], RawResult]


def _unchanged(result: RawResult) -> RawResult:
    return result


def _as_minimisation(program: ConicProgram) -> Rewritten:
    # Multipliers are defined for the minimisation in either sense, so the result needs no change.
    negated = replace(program, objective=scaled(program.objective, -1.0), maximise=False)
    return Rewritten(negated, _unchanged)


# These are applied in order. A backend that lacks any other capability declines the program.
_REWRITES: dict[Capability, Callable[[ConicProgram], Rewritten]] = {
    Capability.MAXIMISATION: _as_minimisation,
}


def rewrite_for(backend: Backend, program: ConicProgram) -> Rewritten:
    """The program without each capability that the backend lacks and a rewrite can remove."""
    inverses = []
    for capability, rewrite in _REWRITES.items():
        if capability in program.needs and capability not in backend.takes:
            program, inverse = rewrite(program)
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
        return f"it does not take {names}. Use another backend."
    return backend.unsupported(program)
