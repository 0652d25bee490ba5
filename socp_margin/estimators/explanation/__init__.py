"""Split each row's score among the columns of its table."""

from socp_margin.estimators.explanation.explainer import Explainer, Explanation, explain, strongest

__all__ = ["Explainer", "Explanation", "explain", "strongest"]
