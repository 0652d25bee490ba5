"""The one loop that tries a problem in several ways until an answer is good enough."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")


def retry(
    attempts: Iterable[Outcome],
    *,
    accept: Callable[[Outcome], bool],
    merit: Callable[[Outcome], Any] | None = None,
    give_up: Callable[[Outcome], bool] | None = None,
) -> Outcome:
    """The first outcome that is accepted, or else the best of those that were tried.

    Parameters
    ----------
    attempts
        The outcome of each way to solve, in order, and at least one. Pass a generator, so that an
        attempt runs only if it is needed and can build on the attempts before it.
    accept
        Whether an outcome settles the problem.
    merit
        A key that is greatest for the most useful of the outcomes that were not accepted. The
        earlier outcome wins a tie. Without a key, the last outcome is the result.
    give_up
        Whether further attempts are pointless after this one, as when the user's limits are spent.
    """
    rejected = []
    for outcome in attempts:
        if accept(outcome):
            return outcome
        rejected.append(outcome)
        if give_up is not None and give_up(outcome):
            break
    return rejected[-1] if merit is None else max(rejected, key=merit)
