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
    """A solver's reason for stopping.

    This is only a claim. The library's check decides the ``Status`` of the answer.

    Attributes
    ----------
    CONVERGED
        The solver believes that its point is optimal.
    INFEASIBLE
        It believes that no point meets the constraints.
    UNBOUNDED
        It believes that the objective falls without end.
    LIMIT
        It ran out of iterations or time.
    FAILED
        It broke down.
    """

    CONVERGED = "converged"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    LIMIT = "limit"
    FAILED = "failed"


@dataclass(frozen=True)
class Options:
    """The settings that a backend receives for one solve.

    Parameters
    ----------
    tol : float, default 5e-7
        The relative error in the objective to aim for.
    max_iter : int or None, default None
        The iterations that are left, or None if the user set no limit.
    time_limit : float or None, default None
        The seconds that are left, or None if the user set no limit.
    extra : mapping, optional
        The user's options for this solver, under the solver's own names.

    Attributes
    ----------
    tol, max_iter, time_limit, extra
        The parameters, as they were given.
    """

    tol: float = DEFAULT_TOL
    max_iter: int | None = None
    time_limit: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    @property
    def inner_tol(self) -> float:
        """The tolerance to set in the solver itself.

        It is tighter than ``tol``, because a solver measures its errors in its own scaling.
        """
        return max(self.tol / _SOLVER_HEADROOM, _FINEST_SOLVER_TOL)


@dataclass(frozen=True, eq=False)
class RawResult:
    """A backend's answer, before it is checked.

    Parameters
    ----------
    termination : Termination
        Why the solver stopped.
    values : mapping from str to ndarray, optional
        A vector for each variable, of length 1 for a scalar. Leave it out if there is no point.
        Under ``UNBOUNDED``, it is the ray along which the objective falls.
    solver_status : str, default ""
        The solver's own words.
    iterations : int or None, default None
        The solver's own count, if it keeps one.
    duals : mapping from str to ndarray, optional
        The multipliers of each block, as the notes describe. Without them, the status of a program
        is at best ``feasible``.
    iterates : ndarray of shape (n_steps, 2, n_features) or None, default None
        The pairs of points, one in each class's ellipsoid, that a geometric method visited.
    solver_seconds : float or None, default None
        The time in the solver itself, without building its model.
    bound : float or None, default None
        With integer variables, the value that the solver says no point improves on. It is for the
        program that the backend was given, and includes the objective's constant.

    Attributes
    ----------
    termination, values, solver_status, iterations, duals, iterates, solver_seconds, bound
        The parameters, as they were given.

    Notes
    -----
    Write the program as: minimise cᵀx with Gx + h in the cones. The multipliers z lie in the dual
    cone, and have Gᵀz = c. A ``Linear`` has one for each row. A ``Cone`` has one for its head, and
    then one for each row of weight·tail. Under ``INFEASIBLE``, they are the ray with Gᵀz = 0 and
    hᵀz < 0.

    For a margin problem, a cone may give only its tail's multipliers, divided by the head's and
    negated.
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
    """The class to extend in order to add a solver.

    A subclass needs only ``solve``. Its answers are checked outside it, so it need not be trusted.
    Pass an instance as the ``backend`` of any function, or register the class by name under the
    entry point ``socp_margin.backends``. A name gives a new instance for each solve or sweep.

    Attributes
    ----------
    default_tol : float, default 5e-7
        The relative gap to verify when the user gives no ``tol``. A gap g bounds the relative
        error of w by √(2g), so 5e-7 holds w to 1e-3.
    conditioning : {"always", "if needed", "never"}, default "always"
        When the library may put the program in well-conditioned variables first. "if needed" tries
        a large program in its sparser plain form before that.
    packages : tuple of str, default ()
        The distributions whose versions a comparison names. For a program that is no Python
        distribution, write "name==version".

    See Also
    --------
    check_backend : The checks that every backend must pass.
    """

    # The capabilities that ``solve`` handles itself. The library rewrites a program that needs any
    # other, or declines it by name. So a backend never meets a capability that is newer than it is.
    takes: frozenset[Capability] = frozenset()
    # This is set for a solver whose name for its tolerance is not known, so that the user is told.
    ignores_tol: bool = False
    default_tol: float = DEFAULT_TOL
    conditioning: Literal["never", "if needed", "always"] = "always"
    packages: tuple[str, ...] = ()

    def unavailable(self) -> str | None:
        """Say why the backend cannot run on this machine.

        Returns
        -------
        str or None
            The reason, with how to install what is missing. None, the default, if it can run.
        """
        return None

    def unsupported(self, program: ConicProgram) -> str | None:
        """Say why the backend declines a program.

        Parameters
        ----------
        program : ConicProgram
            The program that ``solve`` would be given.

        Returns
        -------
        str or None
            The reason, with what to do instead. None, the default, if it takes the program.
        """
        return None

    @abstractmethod
    def solve(self, program: ConicProgram, options: Options) -> RawResult:
        """Minimise a program's objective, and print nothing.

        Parameters
        ----------
        program : ConicProgram
            The program, which has a linear objective to minimise and no integer variables. It may
            have been rescaled, so assume nothing of its variables.
        options : Options
            The tolerance, the limits and the user's own options.

        Returns
        -------
        RawResult
            What the solver found, and why it stopped.

        Raises
        ------
        InputError
            Raise this for an option that the solver rejects, and the user will see it. Any other
            error becomes the status ``failed``.
        """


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
