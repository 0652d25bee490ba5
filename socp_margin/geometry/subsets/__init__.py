"""The k columns in which two ellipsoids lie furthest apart, by branch and bound."""
