"""The ``socp-margin`` command."""

from socp_margin.cli.app import main

__all__ = ["main"]
