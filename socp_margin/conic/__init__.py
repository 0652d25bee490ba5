"""The intermediate representation, and what a backend must provide to solve it."""

from socp_margin.conic.backend import Backend, Options, RawResult, Termination
from socp_margin.conic.program import Affine, Cone, ConicProgram, Linear

__all__ = [
    "Affine",
    "Backend",
    "Cone",
    "ConicProgram",
    "Linear",
    "Options",
    "RawResult",
    "Termination",
]
