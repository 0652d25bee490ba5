"""The parts of a problem that each get an ellipsoid and a rate."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.linalg import frozen
from socp_margin.errors import InputError
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.moments import Moments, statistics_of
from socp_margin.moments.statistics import Statistics

SIDES = ("positive", "negative")


class Member(NamedTuple):
    """A whole class or, if that is ``divided``, one subgroup of it. Side 0 is positive."""

    side: int
    statistics: Statistics
    shrinkage: float = 0.0
    divided: bool = False
    subgroup: Any = None

    @property
    def name(self) -> str:
        """The name of its block in the program."""
        return f"{SIDES[self.side]}[{self.subgroup}]" if self.divided else SIDES[self.side]

    @property
    def sign(self) -> int:
        """The sign that its scores should have."""
        return 1 - 2 * self.side


def members_of(positive: Any, negative: Any) -> list[Member]:
    """The members for a user's moments, or mappings from subgroups to moments."""
    members = []
    for side, given in enumerate((positive, negative)):
        parts = dict(given.items()) if (divided := hasattr(given, "items")) else {None: given}
        if not (parts and all(isinstance(moments, Moments) for moments in parts.values())):
            raise InputError(
                "positive and negative must be Moments, or mappings from subgroups to Moments. For "
                "rows and labels, use MarginProblem.from_data(X, y, max_fnr, max_fpr)."
            )
        members += [Member(side, statistics_of(m), 0.0, divided, key) for key, m in parts.items()]
    first = members[0]
    for other in members[1:]:
        if len(other.statistics.origin) != len(first.statistics.origin):
            raise InputError(
                f"The {first.name} class has {len(first.statistics.origin)} features but the "
                f"{other.name} class has {len(other.statistics.origin)}. Give both the same "
                "features."
            )
    return members


def pooled(parts: Sequence[Statistics]) -> Statistics:
    """The statistics of the parts' mixture, by their counts if all are known, and else equally.

    Its root is theirs and their means' offsets side by side, which takes no factorisation.
    """
    if len(parts) == 1:
        return parts[0]
    counts = np.array([part.count or math.nan for part in parts])
    total = None if math.isnan(counts.sum()) else float(counts.sum())
    shares = counts / total if total else np.full(len(parts), 1 / len(parts))
    means = np.array([part.minus(parts[0]) for part in parts])
    roots = [
        math.sqrt(share) * part.covariance.root for share, part in zip(shares, parts, strict=True)
    ]
    root = np.hstack([*roots, (means - shares @ means).T * np.sqrt(shares)])
    ridge = float(shares @ [part.covariance.ridge for part in parts])
    offset = parts[0].offset + shares @ means
    return Statistics(
        parts[0].origin, offset, Covariance(frozen(root), ridge), total, parts[0].columns
    )
