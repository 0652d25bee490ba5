"""The proof that a search leaves: the steps of a depth-first walk over all the subsets.

A node holds the subsets of exactly k columns that have all its fixed columns, and otherwise only
free ones. The root fixes none. Each step acts on the current node, and a node that has run out of
subsets gives way to the one that it branched from. A smaller subset is never better than one that
contains it, so it needs no step.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from socp_margin._util.types import Array, Indices


class Branch(NamedTuple):
    """Go on with the subsets that have this free column, and return to the others after them."""

    column: int


class Prune(NamedTuple):
    """A point of each ellipsoid, which bound the subsets that have any of these free columns.

    The points are coordinates in the unit ball. They also close a node that has no place left.
    """

    columns: Indices
    first: Array
    second: Array


class Leaves(NamedTuple):
    """With one place left, the points cΣy for each of these free columns, as in a ``Stack``."""

    columns: Indices
    y: Array
    weights: Array


Step: TypeAlias = Branch | Prune | Leaves


def bounds_by_column(fixed: float, free: Array, places: int) -> Array:
    """For each free column, the largest ‖r_S‖² among a node's subsets S that have it.

    ``fixed`` is the fixed columns' part of ‖r‖², and ``free`` has that of each free one.
    """
    largest = np.sort(free)[-places:]
    return np.asarray(fixed + largest[1:].sum() + np.minimum(free, largest[0]))
