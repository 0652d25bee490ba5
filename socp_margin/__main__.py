"""``python -m socp_margin`` is the ``socp-margin`` command."""

from socp_margin.cli import main

if __name__ == "__main__":
    main()
