"""Call a backend within the user's limits."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from socp_margin._util.types import is_count, is_number
from socp_margin.conic.backend import Backend, Options, RawResult, Termination
from socp_margin.conic.program import ConicProgram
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


def call(backend: Backend, name: str, program: ConicProgram, options: Options) -> RawResult:
    """Run a backend. Its breaking down is a result like any other."""
    if (reason := backend.unsupported(program)) is not None:
        raise UnsupportedError(f"Backend {name!r} cannot solve this problem: {reason}")
    try:
        return backend.solve(program, options)
    except (InputError, Warning):  # the user's to see: a bad option, or a warning made an error
        raise
    except Exception as error:
        return RawResult(Termination.FAILED, solver_status=f"{type(error).__name__}: {error}")
