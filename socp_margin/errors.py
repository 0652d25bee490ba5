"""The exceptions that the library raises on purpose."""


class MarginError(Exception):
    """The base of every error that socp-margin raises on purpose."""


class InputError(MarginError, ValueError):
    """The error for input that cannot be used. The message names the cause and the remedy."""


class InfeasibleError(MarginError, ValueError):
    """The error for rates that no classifier meets."""


class SolverError(MarginError, RuntimeError):
    """The error for a problem with no usable answer, which was not proved infeasible."""
