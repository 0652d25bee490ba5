"""Count iterations and seconds against their limits."""

import math
import time


class Exhausted(Exception):
    """The budget has run out. The message says which part of it."""


class Budget:
    """An allowance of iterations and seconds, from now on."""

    def __init__(self, max_iter: int | None = None, time_limit: float | None = None) -> None:
        self.iterations = 0
        self._max_iter = math.inf if max_iter is None else max_iter
        self._started = time.perf_counter()
        self._deadline = math.inf if time_limit is None else self._started + time_limit

    @property
    def seconds(self) -> float:
        """The time that is spent."""
        return time.perf_counter() - self._started

    def exhausted(self) -> str | None:
        """The limit that has been reached, if any."""
        if self.iterations >= self._max_iter:
            return "iteration limit"
        return "time limit" if time.perf_counter() > self._deadline else None

    def spend(self) -> None:
        """Take one iteration, or raise Exhausted."""
        if limit := self.exhausted():
            raise Exhausted(limit)
        self.iterations += 1
