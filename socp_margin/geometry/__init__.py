"""The distance between two ellipsoids, in the symbols of docs/mathematics.md."""
