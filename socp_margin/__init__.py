"""Maximum-margin classifiers with stated false-negative and false-positive rates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from socp_margin.comparison.running import Comparison, compare
from socp_margin.conflicts import conflict
from socp_margin.conic import ConicProgram
from socp_margin.conic.formats.reading import read_program
from socp_margin.conic.registry import available_backends
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.status import Status
from socp_margin.embedding.chance import chance_cvxpy, chance_pyomo
from socp_margin.embedding.cvxpy import embed_cvxpy, to_cvxpy
from socp_margin.embedding.export import export
from socp_margin.embedding.expression import decision_expression
from socp_margin.embedding.handle import Embedding
from socp_margin.embedding.pyomo import embed_pyomo, register_pyomo_solver, to_pyomo
from socp_margin.errors import InfeasibleError, InputError, MarginError, SolverError
from socp_margin.margin.frontier import Frontier, frontier
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.solution import Solution
from socp_margin.models.reading import from_cvxpy, from_pyomo
from socp_margin.moments.moments import Moments
from socp_margin.notes import MarginWarning
from socp_margin.solving import solve, sweep

if TYPE_CHECKING:
    from socp_margin.estimators.certified.classifier import CertifiedClassifier
    from socp_margin.estimators.cv.classifier import MarginClassifierCV
    from socp_margin.estimators.explanation import explain
    from socp_margin.estimators.margin import MarginClassifier
    from socp_margin.evaluation.evaluate import evaluate
    from socp_margin.saving import load, save

# These need scikit-learn, so each is imported when it is first used.
_LAZY = {
    "CertifiedClassifier": "estimators.certified.classifier",
    "MarginClassifier": "estimators.margin",
    "MarginClassifierCV": "estimators.cv.classifier",
    "evaluate": "evaluation.evaluate",
    "explain": "estimators.explanation",
    "load": "saving",
    "save": "saving",
}

__all__ = [
    "CertifiedClassifier",
    "Comparison",
    "ConicProgram",
    "Embedding",
    "Frontier",
    "InfeasibleError",
    "InputError",
    "MarginClassifier",
    "MarginClassifierCV",
    "MarginError",
    "MarginProblem",
    "MarginWarning",
    "Moments",
    "ProgramSolution",
    "Solution",
    "SolverError",
    "Status",
    "available_backends",
    "chance_cvxpy",
    "chance_pyomo",
    "compare",
    "conflict",
    "decision_expression",
    "embed_cvxpy",
    "embed_pyomo",
    "evaluate",
    "explain",
    "export",
    "from_cvxpy",
    "from_pyomo",
    "frontier",
    "load",
    "read_program",
    "register_pyomo_solver",
    "save",
    "solve",
    "sweep",
    "to_cvxpy",
    "to_pyomo",
]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
