"""What a backend receives, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from socp_margin._util.types import Array
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.program import ConicProgram
from socp_margin.notes import Message, Setting, warn

# A relative gap g bounds the relative error of w by √(2g), so this holds w to 1e-3.
DEFAULT_TOL = 5e-7
# A solver measures its errors in its own scaling, so it is asked for this many times the accuracy.
_SOLVER_HEADROOM = 500
# Double precision lets no general solver meet a finer tolerance than this.
_FINEST_SOLVER_TOL = 1e-13


class Termination(StrEnum):
    """A solver's reason for stopping. This is a claim: the check decides the status."""

    CONVERGED = "converged"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    LIMIT = "limit"
    FAILED = "failed"


@dataclass(frozen=True)
class Options:
    """The settings of one solve.

    Attributes
    ----------
    tol
        The relative error in the objective to aim for.
    max_iter, time_limit
        The iterations and seconds that are left, or None for no limit of the user's.
    extra
        The user's options for this solver, under the solver's own names.
    """

    tol: float = DEFAULT_TOL
    max_iter: int | None = None
    time_limit: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    @property
    def inner_tol(self) -> float:
        """The tolerance to set in a general solver so that its answer is likely to meet ``tol``."""
        return max(self.tol / _SOLVER_HEADROOM, _FINEST_SOLVER_TOL)


@dataclass(frozen=True, eq=False)
class RawResult:
    """A backend's answer, before it is checked.

    Attributes
    ----------
    termination
        Why the solver stopped.
    values
        A vector for each variable (of length 1 for a scalar), or nothing if it has none. When
        the claim is ``UNBOUNDED``, they are the ray along which the objective falls.
    solver_status
        The solver's own words.
    iterations
        The solver's own count, if it keeps one.
    duals
        The multipliers z of each block, which lie in the dual cone and have Gᵀz = c. A ``Linear``
        has one for each row. A ``Cone`` has one for its head, then one for each row of
        weight·tail. When the claim is ``INFEASIBLE``, they are the ray with Gᵀz = 0 and hᵀz < 0.
        Without them, a program is at best ``feasible``. For a margin problem, a cone may give only
        its tail's multipliers, divided by the head's and negated.
    iterates
        Optional. Pairs of points that a geometric method visited, of shape (steps, 2, n).
    solver_seconds
        The time in the solver itself, without building its model, if that is known.
    bound
        For a program with integer variables, the value that the solver says no point improves on.
        It is in the sense of the program that the backend was given, with the objective's constant.
    """

    termination: Termination
    values: Mapping[str, Array] = field(default_factory=dict)
    solver_status: str = ""
    iterations: int | None = None
    duals: Mapping[str, Array] = field(default_factory=dict)
    iterates: Array | None = None
    solver_seconds: float | None = None
    bound: float | None = None


class Backend(ABC):
    """A solver of conic programs. Each call of ``solve`` or ``sweep`` makes its own instance.

    Attributes
    ----------
    default_tol
        The relative gap to verify when the user gives no ``tol``. A gap g bounds the relative
        error of w by √(2g), so 5e-7 holds w to 1e-3.
    conditioning
        When the program is put in well-conditioned variables first: ``"never"``, ``"always"``,
        or ``"if needed"``, which tries a large program in its sparser plain form first.
    packages
        The distributions whose versions a report should name. "name==version" names a program
        that is no Python distribution.
    """

    # The capabilities that ``solve`` handles itself. The library rewrites a program that needs any
    # other, or declines it by name. So a backend never meets a capability that is newer than it is.
    takes: frozenset[Capability] = frozenset()
    default_tol: float = DEFAULT_TOL
    conditioning: Literal["never", "if needed", "always"] = "always"
    packages: tuple[str, ...] = ()

    def unavailable(self) -> str | None:
        """Why the backend cannot run here and how to install it, or None if it can."""
        return None

    def unsupported(self, program: ConicProgram) -> str | None:
        """Why the backend cannot solve this program and what to do, or None if it can."""
        return None

    @abstractmethod
    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        """Minimise the program's objective, printing nothing."""


def limit_settings(
    options: Options, solver: str, max_iter: str | None, time_limit: str | None
) -> dict[str, Any]:
    """The user's limits under a solver's names for them. Warns of any that it has no name for."""
    limits = [
        ("max_iter", options.max_iter, max_iter),
        ("time_limit", options.time_limit, time_limit),
    ]
    settings = {}
    for our_name, value, solvers_name in limits:
        if value is None:
            continue
        if solvers_name is not None:
            settings[solvers_name] = value
        else:
            warn(
                Message(
                    "{limit} cannot be passed on to {solver}, which runs without it. Use another "
                    "backend, or pass an option of the solver's own by name.",
                    limit=Setting(our_name),
                    solver=solver,
                )
            )
    return settings
