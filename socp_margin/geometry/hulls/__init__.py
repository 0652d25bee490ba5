"""Methods for the distance between two convex hulls of ellipsoids."""
