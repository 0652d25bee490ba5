"""The exceptions that the library raises on purpose."""

from socp_margin.notes import Phrase, as_phrase


class MarginError(Exception):
    """The base of every error that socp-margin raises on purpose."""

    def __init__(self, message: str | Phrase = "", *details: object) -> None:
        super().__init__(str(message), *details)
        self.phrase = as_phrase(message)


class InputError(MarginError, ValueError):
    """An argument or a file cannot be used, or the work cannot fit in memory.

    The message names the cause and the remedy. It is also a ``ValueError``.
    """


class InfeasibleError(MarginError, ValueError):
    """A classifier was asked for, and none meets the rates.

    An estimator's ``fit`` raises it, with advice on what would work. ``solve`` does not: it returns
    the status ``infeasible``, and this is raised if you then ask that solution for its weights. It
    is also a ``ValueError``.
    """


class SolverError(MarginError, RuntimeError):
    """A classifier was asked for, and the solver neither found one nor proved that none exists.

    It is also a ``RuntimeError``.
    """
