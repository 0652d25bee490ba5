"""Exact statements about a rate, from a count of errors among independent rows."""

import math

from scipy.stats import beta, binom


def rows_needed(rate: float, risk: float) -> int:
    """The fewest rows that show a rate, at this risk of being wrong, if none is an error."""
    return math.ceil(math.log(risk) / math.log1p(-rate))


def errors_allowed(rows: int, rate: float, risk: float) -> int:
    """The largest e with P(Binomial(rows, rate) ≤ e) ≤ risk. There are enough rows for e = 0."""
    errors = int(binom.ppf(risk, rows, rate))
    return max(errors if binom.cdf(errors, rows, rate) <= risk else errors - 1, 0)


def upper_bound(errors: int, rows: int, risk: float) -> float:
    """The Clopper-Pearson bound, which the true rate exceeds with probability at most ``risk``."""
    return 1.0 if errors >= rows else float(beta.isf(risk, errors + 1, rows - errors))


def lower_bound(errors: int, rows: int, risk: float) -> float:
    """The bound that the true rate is below with probability at most ``risk``."""
    return float(beta.ppf(risk, errors, rows - errors + 1)) if errors else 0.0
