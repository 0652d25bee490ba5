"""The former home of ``advice``."""

from socp_margin.margin.advice import LEAST_SHARE, conflict, last_feasible

__all__ = ["LEAST_SHARE", "conflict", "last_feasible"]
