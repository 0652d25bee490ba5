"""Maximum-margin classifiers with stated false-negative and false-positive rates."""

from socp_margin.comparison import Comparison, compare
from socp_margin.conic import ConicProgram
from socp_margin.conic.registry import available_backends
from socp_margin.embedding.cvxpy import embed_cvxpy, to_cvxpy
from socp_margin.embedding.expression import decision_expression
from socp_margin.embedding.handle import Embedding
from socp_margin.embedding.pyomo import embed_pyomo, register_pyomo_solver, to_pyomo
from socp_margin.errors import InfeasibleError, InputError, MarginError, SolverError
from socp_margin.exporting import export
from socp_margin.model.certificate import Status
from socp_margin.model.moments import Moments
from socp_margin.model.problem import MarginProblem
from socp_margin.model.solution import Solution
from socp_margin.solving import solve

__all__ = [
    "Comparison",
    "ConicProgram",
    "Embedding",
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
    "decision_expression",
    "embed_cvxpy",
    "embed_pyomo",
    "export",
    "register_pyomo_solver",
    "solve",
    "to_cvxpy",
    "to_pyomo",
]
