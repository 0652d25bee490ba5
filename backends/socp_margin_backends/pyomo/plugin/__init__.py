"""``socp_margin_clarabel``: a free conic solver for any Pyomo model."""

from socp_margin_backends.pyomo.plugin.solver import NAME, UncheckedSolver, register

__all__ = ["NAME", "UncheckedSolver", "register"]
