"""Call a backend within the user's limits."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from socp_margin._util.types import is_count, is_number
from socp_margin.conic.backend import Backend, Options, RawResult, Termination
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.rewriting import rewrite_for, why_declined
from socp_margin.errors import InputError


class UnsupportedError(InputError):
    """The error for a problem that the backend declines."""


@dataclass(frozen=True)
class SolveArguments:
    """The user's arguments to ``solve``, checked."""

    tol: float | None
    max_iter: int | None
    time_limit: float | None
    extra: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.tol is not None and not (is_number(self.tol) and 0 < self.tol < 1):
            raise InputError(f"tol must lie between 0 and 1, such as 1e-6, not {self.tol!r}.")
        if self.max_iter is not None and not is_count(self.max_iter):
            raise InputError(f"max_iter must be a whole number from 1 up, not {self.max_iter!r}.")
        limit = self.time_limit
        if limit is not None and not (is_number(limit) and 0 < limit < math.inf):
            raise InputError(f"time_limit must be a positive number of seconds, not {limit!r}.")

    def left(self, tol: float, iterations: int, seconds: float) -> Options | None:
        """The options for an attempt after this much is spent, or None if nothing is left."""
        max_iter = (
            None if self.max_iter is None else min(int(self.max_iter), 2**31 - 1) - iterations
        )
        time_limit = None if self.time_limit is None else self.time_limit - seconds
        if any(limit is not None and limit <= 0 for limit in (max_iter, time_limit)):
            return None
        return Options(tol, max_iter, time_limit, self.extra)


class Calls:
    """The calls of one backend for one solve, which share the user's limits and are added up."""

    def __init__(self, backend: Backend, name: str, arguments: SolveArguments) -> None:
        self.backend, self.name, self.arguments = backend, name, arguments
        self.iterations: int | None = None
        self.solver_seconds: float | None = None
        self.exhausted = False
        self._started = time.perf_counter()

    @property
    def seconds(self) -> float:
        """The time since the solve began."""
        return time.perf_counter() - self._started

    @property
    def spent(self) -> bool:
        """Whether the user's limits leave nothing for another call."""
        return self.arguments.left(1.0, self.iterations or 0, self.seconds) is None

    def solve(self, program: ConicProgram, tol: float) -> RawResult:
        """Run the backend with what is left. Its breaking down is a result like any other."""
        program, invert = rewrite_for(self.backend, program)
        if (reason := why_declined(self.backend, program)) is not None:
            raise UnsupportedError(f"Backend {self.name!r} cannot solve this problem: {reason}")
        if (options := self.arguments.left(tol, self.iterations or 0, self.seconds)) is None:
            self.exhausted = True
            return RawResult(Termination.LIMIT, solver_status="iteration or time limit")
        try:
            raw = self.backend.solve(program, options)
        except (InputError, Warning):  # the user's to see: a bad option, or a warning made an error
            raise
        except Exception as error:
            return RawResult(Termination.FAILED, solver_status=f"{type(error).__name__}: {error}")
        if raw.iterations is not None:
            self.iterations = (self.iterations or 0) + raw.iterations
        if raw.solver_seconds is not None:
            self.solver_seconds = (self.solver_seconds or 0.0) + raw.solver_seconds
        return invert(raw)
