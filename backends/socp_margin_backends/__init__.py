"""The built-in backends. Reach them by name, through ``socp_margin.solve``."""
