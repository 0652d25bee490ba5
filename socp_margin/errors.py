"""The exceptions that the library raises on purpose."""

from socp_margin.notes import Phrase, as_phrase


class MarginError(Exception):
    """The base of every error that socp-margin raises on purpose."""

    def __init__(self, message: str | Phrase = "", *details: object) -> None:
        super().__init__(str(message), *details)
        self.phrase = as_phrase(message)


class InputError(MarginError, ValueError):
    """The error for input that cannot be used. The message names the cause and the remedy."""


class InfeasibleError(MarginError, ValueError):
    """The error for rates that no classifier meets."""


class SolverError(MarginError, RuntimeError):
    """The error for a problem with no usable answer, which was not proved infeasible."""
