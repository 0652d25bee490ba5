"""Two classes, and the error rates to meet."""

from typing import Any, Self, cast

from socp_margin._util.types import Data
from socp_margin.conic import ConicProgram
from socp_margin.data import inputs
from socp_margin.errors import InputError
from socp_margin.margin.bounds import BOUNDS, check_bound, check_rate
from socp_margin.margin.classes import Classes
from socp_margin.margin.estimation import MomentEstimator
from socp_margin.margin.formulation import formulate
from socp_margin.moments.moments import Moments, as_moments


class MarginProblem:
    """The problem of the widest margin that meets two rates for all distributions of these moments.

    Parameters
    ----------
    positive, negative
        The moments of each class.
    max_fnr, max_fpr
        The tolerated false-negative and false-positive rates, strictly between 0 and 1.
    bound
        What the rates must hold for: every distribution (``"chebyshev"``), those with unimodal
        scores (``"unimodal"``), or those with normal scores (``"gaussian"``).
    """

    def __init__(
        self,
        positive: Moments,
        negative: Moments,
        max_fnr: float,
        max_fpr: float,
        *,
        bound: str = "chebyshev",
    ) -> None:
        self._classes, self._moments = Classes.of(positive, negative), (positive, negative)
        self._bound, self._rates = bound, _checked(max_fnr, max_fpr, bound)

    @classmethod
    def from_data(
        cls,
        X: Data,
        y: Data,
        max_fnr: float,
        max_fpr: float,
        *,
        pos_label: Any = None,
        sample_weight: Data = None,
        bound: str = "chebyshev",
        shrinkage: float | str | None = None,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        n_landmarks: int | None = None,
    ) -> Self:
        """The problem for labelled rows. The defaults are the paper's: no scaling, no shrinkage.

        Parameters
        ----------
        X, y
            An array, nested lists, a sparse matrix or a data frame, and a label for each row.
            Dask arrays and data frames are reduced to moments on their workers.
        pos_label
            The class that ``max_fnr`` binds. It may be left out for the labels {0, 1}, {−1, 1}
            and booleans.
        sample_weight
            A weight for each row. A row of weight 2 counts as two rows.
        shrinkage
            How far to pull each covariance towards a multiple of the identity: from 0 to 1, or
            "auto" for the OAS estimate.
        kernel, gamma, degree, coef0
            As in scikit-learn's ``SVC``: "linear", "rbf", "poly", "precomputed", or a function of
            two matrices. With a kernel, the moments and w belong to its feature space.
            Unlike in ``SVC``, ``gamma="scale"`` weighs the rows by ``sample_weight``.
        n_landmarks
            Approximate the kernel by this many rows. None keeps it exact.
        """
        _checked(max_fnr, max_fpr, bound)
        estimator = MomentEstimator(pos_label, shrinkage, kernel, gamma, degree, coef0, n_landmarks)
        summary, kept = estimator.summarise(X, y, sample_weight)
        classes = estimator.classes(summary, kept and kept.copied(), inputs.column_names(X))
        return cast(Self, problem_for(classes, max_fnr, max_fpr, bound, cls))

    def with_rates(self, max_fnr: float, max_fpr: float) -> Self:
        """The same problem at other rates. Nothing is estimated again."""
        problem = type(self).__new__(type(self))
        vars(problem).update(vars(self), _rates=_checked(max_fnr, max_fpr, self._bound))
        return problem

    @property
    def positive(self) -> Moments:
        """The moments of the positive class."""
        return self._moments[0]

    @property
    def negative(self) -> Moments:
        """The moments of the negative class."""
        return self._moments[1]

    @property
    def max_fnr(self) -> float:
        """The tolerated false-negative rate, η₁."""
        return self._rates[0]

    @property
    def max_fpr(self) -> float:
        """The tolerated false-positive rate, η₂."""
        return self._rates[1]

    @property
    def bound(self) -> str:
        """The name of the tail bound."""
        return self._bound

    @property
    def n_features(self) -> int:
        """The length of w."""
        return len(self._classes.positive.origin)

    @property
    def program(self) -> ConicProgram:
        """The second-order cone program in t, w and b, in the user's units."""
        return formulate(self._classes, kappas_of(self), centred=False)

    def __repr__(self) -> str:
        return (
            f"MarginProblem(features={self.n_features}, max_fnr={self.max_fnr:g}, "
            f"max_fpr={self.max_fpr:g}, bound={self.bound!r})"
        )


def problem_for(
    classes: Classes, max_fnr: float, max_fpr: float, bound: str, kind: Any = MarginProblem
) -> MarginProblem:
    """The problem for classes that are estimated already."""
    problem: MarginProblem = kind.__new__(kind)
    moments = as_moments(classes.positive, Moments), as_moments(classes.negative, Moments)
    rates = _checked(max_fnr, max_fpr, bound)
    vars(problem).update(_classes=classes, _moments=moments, _bound=bound, _rates=rates)
    return problem


def classes_of(problem: MarginProblem) -> Classes:
    """The problem without its rates."""
    return require_problem(problem)._classes  # noqa: SLF001


def kappas_of(problem: MarginProblem) -> tuple[float, float]:
    """κ₁ and κ₂: how many standard deviations each class must keep from its margin plane."""
    kappa = BOUNDS[problem.bound].kappa
    return kappa(problem.max_fnr), kappa(problem.max_fpr)


def _checked(max_fnr: float, max_fpr: float, bound: str) -> tuple[float, float]:
    check_bound(bound)
    return check_rate(max_fnr, "max_fnr", bound), check_rate(max_fpr, "max_fpr", bound)


def program_of(problem: object) -> ConicProgram:
    """The argument if it is a program, and otherwise the program of a problem."""
    return problem if isinstance(problem, ConicProgram) else require_problem(problem).program


def require_problem(problem: object) -> MarginProblem:
    """The argument, which must be a MarginProblem."""
    if not isinstance(problem, MarginProblem):
        raise InputError(
            f"Expected a MarginProblem, not {type(problem).__name__}. Build one with "
            "MarginProblem.from_data(X, y, max_fnr, max_fpr)."
        )
    return problem
