"""The exceptions that the library raises on purpose."""


class MarginError(Exception):
    """Base class of every error that socp-margin raises on purpose."""


class InputError(MarginError, ValueError):
    """The input cannot be used. The message names the cause and the remedy."""


class InfeasibleError(MarginError, ValueError):
    """No classifier meets the requested rates."""


class SolverError(MarginError, RuntimeError):
    """There is no usable answer, although the problem was not proved infeasible."""
