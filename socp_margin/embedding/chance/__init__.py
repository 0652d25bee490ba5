"""Chance constraints, for anyone's model. A margin problem is two of them and a norm.

Each is the cone μᵀx − at_least ≥ κ‖Cᵀx‖, for the mean μ, the covariance C·Cᵀ, and a weight κ that
the rate decides.
"""

from socp_margin.embedding.chance.cvxpy import chance_cvxpy
from socp_margin.embedding.chance.pyomo import chance_pyomo

__all__ = ["chance_cvxpy", "chance_pyomo"]
