"""Pictures. Each draws on a matplotlib ``ax``, or on a new figure, and returns the axes."""

from socp_margin.plots.charts import frontier
from socp_margin.plots.comparing import backends, profile
from socp_margin.plots.geometry import ellipsoids, iterates, rates
from socp_margin.plots.regions import boundary

__all__ = ["backends", "boundary", "ellipsoids", "frontier", "iterates", "profile", "rates"]
