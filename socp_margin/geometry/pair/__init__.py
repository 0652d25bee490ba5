"""Methods for the distance between two ellipsoids."""
