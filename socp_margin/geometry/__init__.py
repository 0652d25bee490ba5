"""The distance between two ellipsoids, or two hulls of them, in the symbols of docs/mathematics.md.

``shapes`` and ``ellipsoids`` describe the bodies, and ``bounds`` holds what is proved about their
distance. ``distance`` chooses among the methods in ``pair`` and ``hulls``. A method only offers
directions and points to the bounds, so one that goes wrong costs time and never a wrong answer.

``orthant`` does the same under signs and the L1 norm, and ``subsets`` searches for the best few
columns.
"""
