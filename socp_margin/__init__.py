"""Maximum-margin classifiers with stated false-negative and false-positive rates."""

from socp_margin.comparison import Comparison, compare
from socp_margin.conic import ConicProgram
from socp_margin.conic.registry import available_backends
from socp_margin.errors import InfeasibleError, InputError, MarginError, SolverError
from socp_margin.model.certificate import Status
from socp_margin.model.moments import Moments
from socp_margin.model.problem import MarginProblem
from socp_margin.model.solution import Solution
from socp_margin.solving import solve

__all__ = [
    "Comparison",
    "ConicProgram",
    "InfeasibleError",
    "InputError",
    "MarginError",
    "MarginProblem",
    "Moments",
    "Solution",
    "SolverError",
    "Status",
    "available_backends",
    "compare",
    "solve",
]
