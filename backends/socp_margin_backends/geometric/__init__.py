"""Backends that find the distance between the two ellipsoids directly."""
