"""Call a backend within the user's limits."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from socp_margin._util.types import is_count, is_number
from socp_margin.conic.backend import DEFAULT_TOL, Backend, Options, RawResult, Termination
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.rewriting import Point, rewrite_for, why_declined
from socp_margin.errors import InputError
from socp_margin.notes import Message, Setting, warn

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Solution = TypeVar("_Solution", bound="DataclassInstance")

# Solvers keep their iteration limit in a 32-bit integer.
_LARGEST_MAX_ITER = 2**31 - 1


class UnsupportedError(InputError):
    """The error for a problem that the backend declines."""


@dataclass(frozen=True)
class SolveArguments:
    """The user's arguments to ``solve``, checked."""

    tol: float | None = None
    max_iter: int | None = None
    time_limit: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.tol is not None and not (is_number(self.tol) and 0 < self.tol < 1):
            raise InputError(f"tol must lie between 0 and 1, such as 1e-6, not {self.tol!r}.")
        if self.max_iter is not None and not is_count(self.max_iter):
            raise InputError(f"max_iter must be a whole number from 1 up, not {self.max_iter!r}.")
        limit = self.time_limit
        if limit is not None and not (is_number(limit) and 0 < limit < math.inf):
            raise InputError(
                Message(
                    "{setting} must be a positive number of seconds, not {limit!r}.",
                    setting=Setting("time_limit"),
                    limit=limit,
                )
            )


class Calls:
    """The calls of one backend for one solve, which share the user's limits.

    ``iterations`` and ``solver_seconds`` are totals, or None if the backend reports none.
    ``exhausted`` says that a call was refused because the limits were ``spent``.
    """

    def __init__(self, backend: Backend, name: str, arguments: SolveArguments) -> None:
        self.backend = backend
        self.name = name
        self.arguments = arguments
        self.iterations: int | None = None
        self.solver_seconds: float | None = None
        self.exhausted = False
        self._started = time.perf_counter()
        if arguments.tol is not None and backend.ignores_tol:
            warn(
                Message(
                    "{tol} cannot be passed on to {solver}, although the answer is checked to it. "
                    "Pass a tolerance of the solver's own by name.",
                    tol=Setting("tol"),
                    solver=name,
                )
            )

    @property
    def seconds(self) -> float:
        """The time since the solve began."""
        return time.perf_counter() - self._started

    @property
    def program_tol(self) -> float:
        """The tolerance of the general check. A backend's finer default is for margin problems."""
        return self.arguments.tol or max(self.backend.default_tol, DEFAULT_TOL)

    @property
    def spent(self) -> bool:
        """Whether the user's limits leave nothing for another call."""
        return self._options(DEFAULT_TOL) is None

    def solve(
        self, program: ConicProgram, tol: float, *, near: Point | None = None, share: float = 1.0
    ) -> RawResult:
        """Run the backend within what is left of the limits. A crash gives a ``FAILED`` result.

        ``near`` is the best point so far, at which any rewriting is balanced. The call may use this
        ``share`` of the time that is left.
        """
        program, invert = rewrite_for(self.backend, program, near)
        if (reason := why_declined(self.backend, program)) is not None:
            raise UnsupportedError(f"Backend {self.name!r} cannot solve this problem: {reason}")
        if (options := self._options(tol, share)) is None:
            self.exhausted = True
            return RawResult(Termination.LIMIT, solver_status="iteration or time limit")
        try:
            raw = self.backend.solve(program, options)
        except (InputError, Warning):
            # The user must see a bad option, and a warning that they have made an error.
            raise
        except Exception as error:
            return RawResult(Termination.FAILED, solver_status=f"{type(error).__name__}: {error}")
        if raw.iterations is not None:
            self.iterations = (self.iterations or 0) + raw.iterations
        if raw.solver_seconds is not None:
            self.solver_seconds = (self.solver_seconds or 0.0) + raw.solver_seconds
        return invert(raw)

    def with_totals(self, solution: _Solution) -> _Solution:
        """The best solution of several calls, with the iterations and times of them all."""
        return replace(
            solution,
            iterations=self.iterations,
            seconds=self.seconds,
            solver_seconds=self.solver_seconds,
        )

    def _options(self, tol: float, share: float = 1.0) -> Options | None:
        """The options for the next call, or None if a limit is spent."""
        max_iter, time_limit = self.arguments.max_iter, self.arguments.time_limit
        if max_iter is not None:
            max_iter = min(int(max_iter), _LARGEST_MAX_ITER) - (self.iterations or 0)
            if max_iter <= 0:
                return None
        if time_limit is not None:
            time_limit = share * (time_limit - self.seconds)
            if time_limit <= 0:
                return None
        return Options(tol, max_iter, time_limit, self.arguments.extra)
