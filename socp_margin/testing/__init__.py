"""Conformance checks for any backend, including one from another package."""

from socp_margin.testing.conformance import check_backend

__all__ = ["check_backend"]
